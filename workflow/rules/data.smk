# From the downloads to the manifest, which says what the rest of the study is made of.

from medtokenbudget.data.catalogue import OFFICIAL, packed_parts
from medtokenbudget.pipeline import downloads


def located(source, folder="downloads"):
    """Where a file that params.yaml names will be."""
    if source and (file := source.removeprefix(OFFICIAL)) != source:
        return f"work/{folder}/{file}/{file}"
    return source and str(locate(source))


def sources_of(w, given):
    """The settings of the study's data, or of an external set, with each of its files located."""
    found = given.model_dump(exclude={"reduce"})
    folder = "reduced" if given.reduce else "downloads"
    found["images"] = [located(name, folder) for name in given.image_sources]
    found["masks"] = [*map(located, given.masks)]
    found |= {role: located(found[role]) for role in ("labels", "metadata")}
    made, parts = f"work/{w.study}/unpack", packed_parts(given.image_sources)
    if study(w).given.synthetic_images and given is study(w).sources:
        made, parts = f"work/{w.study}/synthesize", ("images", "labels", "masks")
    if parts:
        found |= {"images": [f"{made}/images.zip"], "labels": f"{made}/labels.csv"}
    if "masks" in parts:
        found["masks"].append(f"{made}/masks.zip")
    return found


def data_files(w):
    """Those that a rule makes. The user's own are watched."""
    sets = (sources_of(w, given) for given in [study(w).sources, *study(w).external.values()])
    paths = [p for of in sets for p in (*of["images"], *of["masks"], of["labels"], of["metadata"])]
    return [path for path in dict.fromkeys(paths) if path and path.startswith("work/")]


def packed(w):
    return [*map(located, study(w).sources.image_sources)]


def download_files(w):
    return [located(OFFICIAL + name) for name in study(w).downloads]


def lesions(w):
    return output_of(rules.masks, w) if any(summary(w)["masked"].values()) else []


rule download:
    """Its checksum is all that counts: not the mirror, nor the code that fetches it."""
    output:
        file="work/downloads/{file}/{file}",
        note="work/downloads/{file}/download.json",
        receipt="work/downloads/{file}/receipt.json",
    log:
        "logs/download/{file}.log",
    cache: True
    localrule: True
    params:
        identity=lambda w: {w.file: plain_errors()(downloads.identity)(w.file, PARAMS)},
    message:
        "Fetching {wildcards.file}"
    script:
        "../scripts/download.py"


rule reduce:
    input:
        archive=rules.download.output.file,
    output:
        file="work/reduced/{file}/{file}",
        receipt="work/reduced/{file}/receipt.json",
    log:
        "logs/reduce/{file}.log",
    cache: True
    resources:
        **LIGHT,
    params:
        code=code("reduce"),
    message:
        "Reducing the images of {wildcards.file}"
    script:
        "../scripts/step.py"


rule synthesize:
    output:
        multiext("work/{study}/synthesize/", "images.zip", "masks.zip", "labels.csv", RECEIPT),
    log:
        "logs/synthesize/{study}.log",
    cache: True
    resources:
        **LIGHT,
    params:
        code=code("synthesize"),
        settings=lambda w: dict(images=study(w).given.synthetic_images),
    message:
        "Drawing synthetic images"
    script:
        "../scripts/step.py"


rule unpack:
    input:
        lambda w: [path for path in packed(w) if path in download_files(w)],
    output:
        multiext("work/{study}/unpack/", "images.zip", "masks.zip", "labels.csv", RECEIPT),
    log:
        "logs/unpack/{study}.log",
    cache: True
    resources:
        **LIGHT,
    params:
        code=code("unpack"),
        watch=lambda w: watch(*study(w).own_data),
        settings=lambda w: dict(packed=packed(w)),
    message:
        "Unpacking the arrays into image files"
    script:
        "../scripts/step.py"


rule backbone:
    """The model hub has a cache of its own."""
    output:
        folder=directory("work/{study}/backbone"),
    log:
        "logs/backbone/{study}.log",
    localrule: True
    params:
        code=code("backbone"),
        watch=lambda w: watch(*study(w).own_backbone),
        settings=lambda w: dict(
            name=located(one(study(w).own_backbone)) or study(w).given.backbone,
            revision=study(w).given.revision,
            arguments=study(w).given.backbone_args,
            image_size=study(w).given.image_size,
            keep_head=study(w).given.keep_head,
            head_classes=study(w).given.head_classes,
        ),
    message:
        "Fetching the backbone's weights"
    script:
        "../scripts/step.py"


checkpoint manifest:
    """Later rules read the backbone's shape too, so it is made first."""
    input:
        data_files,
        rules.backbone.output.folder,
        downloads=download_files,
    output:
        folder=directory("work/{study}/manifest"),
    log:
        "logs/manifest/{study}.log",
    resources:
        **LIGHT,
    params:
        code=code("manifest"),
        watch=lambda w: watch(*study(w).own_data),
        settings=lambda w: dict(
            sources=sources_of(w, study(w).sources),
            external={
                name: sources_of(w, given) for name, given in study(w).given.external.items()
            },
            origin=study(w).origin,
            protocols=study(w).protocols,
            folds=study(w).given.folds,
            shown_masks=study(w).given.shown_masks,
            shard_size=study(w).given.shard_size,
            tuning_images=PARAMS.priors.images if study(w).given.tune_priors else 0,
            pinned=study(w).given.pinned,
        ),
    message:
        "Checking and splitting the images"
    script:
        "../scripts/step.py"


rule masks:
    input:
        listing=listed("masks.json"),
        shape=lambda w: prepared(w, "backbone/shape.json"),
    output:
        multiext("work/{study}/masks/", "lesion.npy", "strict.npy", RECEIPT),
    log:
        "logs/masks/{study}.log",
    cache: True
    resources:
        **LIGHT,
    params:
        code=code("masks"),
        settings=lambda w: dict(views=VIEWS, small_lesions=study(w).given.small_lesions),
    message:
        "Reducing the masks to patches"
    script:
        "../scripts/step.py"
