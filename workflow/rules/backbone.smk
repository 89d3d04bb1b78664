# The pretrained Vision Transformer.


rule backbone:
    """Fetching the backbone's weights."""
    input:
        local=files(lambda w: keyed.own(study(w).own_backbone)),
    output:
        stored("backbone/{study}", "shape.json", "head.json"),
    log:
        "logs/backbone/{study}-{key}.log",
    localrule: True
    params:
        name=lambda w: study(w).given.backbone,
        revision=lambda w: study(w).given.revision,
        arguments=lambda w: study(w).given.backbone_args,
        image_size=lambda w: study(w).given.image_size,
        keep_head=lambda w: study(w).given.keep_head,
        head_classes=lambda w: study(w).given.head_classes,
    shell:
        STEP
