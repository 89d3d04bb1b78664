# The pretrained Vision Transformer.


rule backbone:
    """Fetching the backbone's weights."""
    input:
        folder=files(lambda w: keyed.own(study(w).own_backbone)),
    output:
        stored("backbone/{study}", "model.safetensors", "config.json", "shape.json"),
    log:
        "logs/backbone/{study}-{key}.log",
    localrule: True
    params:
        name=lambda w: study(w).given.backbone,
        revision=lambda w: study(w).given.revision,
        image_size=lambda w: study(w).given.image_size,
    shell:
        STEP
