# From sources to the manifest, which says what the rest of the study is made of.

DOWNLOADS = made_by("download", file=lambda w: study(w).downloads)
IMAGES = files(lambda w: source_of(w, "images"))
MASKS = files(lambda w: source_of(w, "masks"))
MASKED = lambda w: any(summary(w)["masked"].values())
LESIONS = made_by("masks").when(MASKED)


rule download:
    """Fetching {file}."""
    output:
        stored("download/{file}", "{file}", size=lambda w: source_bytes(location(w), w.file)),
    log:
        "logs/download/{file}-{key}.log",
    localrule: True
    params:
        name=lambda w: w.file,
        location=location,
        allow_unofficial=PARAMS.allow_unofficial,
    shell:
        STEP


rule synthesize:
    """Drawing synthetic images."""
    output:
        stored("synthesize/{study}", "images.zip", "masks.zip", "labels.csv"),
    log:
        "logs/synthesize/{study}-{key}.log",
    resources:
        **LIGHT,
    params:
        images=lambda w: study(w).given.synthetic_images,
    shell:
        STEP


rule unpack:
    """Unpacking the arrays into image files."""
    input:
        packed=files(lambda w: [named(w, name) for name in study(w).sources.image_sources]),
    output:
        stored("unpack/{study}", "images.zip", "masks.zip", "labels.csv", size=unpacked_bytes),
    log:
        "logs/unpack/{study}-{key}.log",
    resources:
        **LIGHT,
    shell:
        STEP


checkpoint manifest:
    """Checking and splitting the images."""
    input:
        images=IMAGES,
        labels=files(lambda w: source_of(w, "labels")),
        metadata=files(lambda w: source_of(w, "metadata")),
        masks=MASKS,
        external=files(external_sets),
        downloads=DOWNLOADS,
        after=made_by(rules.backbone),
    output:
        stored("manifest/{study}", "summary.json", "masks.json"),
    log:
        "logs/manifest/{study}-{key}.log",
    resources:
        **LIGHT,
    params:
        lesion_prefix=lambda w: study(w).sources.lesion_prefix,
        columns=lambda w: study(w).sources.columns.model_dump(),
        # The names of several sources are part of their files' names.
        parts=lambda w: study(w).sources.image_sources[1:] and study(w).sources.images,
        layout=lambda w: study(w).sources.layout,
        mask_layout=lambda w: study(w).sources.mask_layout,
        leave_out=lambda w: study(w).sources.leave_out,
        leave_out_classes=lambda w: study(w).sources.leave_out_classes,
        origin=lambda w: study(w).origin,
        protocols=lambda w: study(w).protocols,
        folds=lambda w: study(w).given.folds,
        shown_masks=lambda w: study(w).given.shown_masks,
        shard_size=lambda w: study(w).given.shard_size,
        tuning_images=lambda w: PARAMS.priors.images * study(w).given.tune_priors,
    shell:
        STEP


rule masks:
    """Reducing the masks to patches."""
    input:
        masks=MASKS.listed(),
        listing=content_of(rules.manifest, "masks.json"),
        shape=content_of(rules.backbone, "shape.json"),
    output:
        stored("masks/{study}", "lesion.npy"),
    log:
        "logs/masks/{study}-{key}.log",
    resources:
        **LIGHT,
    params:
        views=VIEWS,
        small_lesions=lambda w: study(w).given.small_lesions,
    shell:
        STEP
