# From sources to the manifest, which says what the rest of the study is made of.


rule download:
    """Fetch an official file and check it."""
    output:
        stored("download/{file}", "{file}", "download.json", size=download_bytes),
    log:
        "logs/download/{file}-{key}.log",
    localrule: True
    resources:
        mem_mb=500,
        runtime=480,
    params:
        name=lambda w: w.file,
        location=location,
        allow_unofficial=PARAMS.allow_unofficial,
    message:
        "Fetching {wildcards.file}"
    shell:
        STEP


rule synthesize:
    """Generate the demo's images."""
    output:
        stored("synthesize/{study}", "images.zip", "masks.zip", "labels.csv"),
    log:
        "logs/synthesize/{study}-{key}.log",
    resources:
        mem_mb=500,
        runtime=15,
    params:
        images=lambda w: study(w).synthetic_images,
    message:
        "Drawing synthetic images"
    shell:
        STEP


rule unpack:
    """Turn a MedMNIST npz into a zip of images."""
    input:
        npz=files(lambda w: named(w, study(w).sources.images)),
    output:
        stored("unpack/{study}", "images.zip", "labels.csv", size=unpacked_bytes),
    log:
        "logs/unpack/{study}-{key}.log",
    resources:
        mem_mb=500,
        runtime=120,
    message:
        "Unpacking the npz file"
    shell:
        STEP


rule backbone:
    """Fetch the pretrained weights."""
    input:
        folder=files(lambda w: keyed.own(study(w).backbone)).when(has_own_backbone),
    output:
        stored("backbone/{study}", "model.safetensors", "config.json", "shape.json"),
    log:
        "logs/backbone/{study}-{key}.log",
    localrule: True
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        name=lambda w: study(w).backbone,
        revision=lambda w: study(w).revision,
        image_size=lambda w: study(w).image_size,
    message:
        "Fetching the backbone's weights"
    shell:
        STEP


checkpoint manifest:
    """Check the images, join them with labels and masks, and split them."""
    input:
        images=IMAGES,
        labels=files(lambda w: source_of(w, "labels")),
        metadata=files(lambda w: source_of(w, "metadata")),
        masks=MASKS,
        downloads=made_by(rules.download, "download.json", file=downloads),
        after=made_by(rules.backbone),
    output:
        stored("manifest/{study}", "summary.json", "masks.json"),
    log:
        "logs/manifest/{study}-{key}.log",
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        lesion_prefix=lambda w: study(w).sources and study(w).sources.lesion_prefix,
        columns=lambda w: study(w).sources.columns.model_dump() if study(w).sources else {},
        origin=origin,
        protocols=protocols,
        shown_masks=lambda w: study(w).shown_masks,
        shard_size=lambda w: study(w).shard_size,
        tuning_images=lambda w: PARAMS.priors.images * study(w).tune_priors,
    message:
        "Checking and splitting the images"
    shell:
        STEP


rule masks:
    """Reduce the masks to the patch grid."""
    input:
        masks=MASKS.listed(),
        listing=content_of(rules.manifest, "masks.json"),
        shape=content_of(rules.backbone, "shape.json"),
    output:
        stored("masks/{study}", "lesion.npy"),
    log:
        "logs/masks/{study}-{key}.log",
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        views=VIEWS,
    message:
        "Reducing the masks to patches"
    shell:
        STEP


LESIONS = made_by(rules.masks, "lesion.npy").when(has_masks)
