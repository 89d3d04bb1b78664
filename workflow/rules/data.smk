# From the downloads to the manifest, which says what the rest of the study is made of.

from medtokenbudget.pipeline import downloads
from medtokenbudget.places import Places, local


def places(w):
    return Places(study(w).given, w.study)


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
    params:
        code=code("reduce"),
    script:
        "../scripts/step.py"


rule synthesize:
    output:
        multiext("work/{study}/synthesize/", "images.zip", "masks.zip", "labels.csv", RECEIPT),
    log:
        "logs/synthesize/{study}.log",
    cache: True
    params:
        code=code("synthesize"),
        settings=lambda w: dict(images=study(w).given.synthetic_images),
    script:
        "../scripts/step.py"


rule unpack:
    input:
        lambda w: [path for path in places(w).packed if path in places(w).downloads],
    output:
        multiext("work/{study}/unpack/", "images.zip", "masks.zip", "labels.csv", RECEIPT),
    log:
        "logs/unpack/{study}.log",
    cache: True
    params:
        code=code("unpack"),
        watch=lambda w: watch(*study(w).own_data),
        settings=lambda w: dict(packed=places(w).packed),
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
        watch=lambda w: watch(*local(study(w).given.backbone)),
        settings=lambda w: dict(
            name=one(local(study(w).given.backbone)) or study(w).given.backbone,
            revision=study(w).given.revision,
            arguments=study(w).given.backbone_args,
            image_size=study(w).given.image_size,
            keep_head=study(w).given.keep_head,
            head_classes=study(w).given.head_classes,
        ),
    script:
        "../scripts/step.py"


use rule backbone as candidate_backbone with:
    output:
        folder=directory("work/{study}/backbones/{method}"),
    log:
        "logs/candidate_backbone/{study}-{method}.log",
    params:
        code=method_code("candidate_backbone"),
        watch=lambda w: watch(*local(method(w).backbone["name"])),
        settings=lambda w: dict(
            method(w).backbone | method(w).design,
            name=one(local(method(w).backbone["name"])) or method(w).backbone["name"],
            image_size=method(w).backbone_size,
            classes=2,
        ),


def candidate_backbones(w):
    names = [name for name in study(w).given.fine_tuning if study(w).method(name).has_own_backbone]
    return output_of(rules.candidate_backbone, w, method=names)


checkpoint manifest:
    """Later rules read the backbones' shapes too, so they are made first."""
    input:
        lambda w: places(w).made,
        rules.backbone.output.folder,
        candidate_backbones,
        downloads=lambda w: places(w).downloads,
    output:
        folder=directory("work/{study}/manifest"),
    log:
        "logs/manifest/{study}.log",
    params:
        code=code("manifest"),
        watch=lambda w: watch(*study(w).own_data),
        settings=lambda w: dict(
            sources=places(w).sources,
            external=places(w).external,
            origin=study(w).origin,
            protocols=study(w).protocols,
            folds=study(w).given.folds,
            shown_masks=study(w).given.shown_masks,
            shard_size=study(w).given.shard_size,
            tuning_images=PARAMS.priors.images if study(w).given.tune_priors else 0,
            pinned=study(w).given.pinned,
        ),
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
    params:
        code=code("masks"),
        settings=lambda w: dict(views=VIEWS, small_lesions=study(w).given.small_lesions),
    script:
        "../scripts/step.py"
