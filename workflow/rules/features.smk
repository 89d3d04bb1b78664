# The passes through the backbone.


rule extract:
    """Run the frozen backbone over one view of one shard, and keep all its tokens."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "all-{shard}.json"),
        backbone=content_of(rules.backbone),
    output:
        stored("extract/{study}-view{view}-shard{shard}", "tokens.npy", size=feature_bytes),
    log:
        "logs/extract/{study}-view{view}-shard{shard}-{key}.log",
    benchmark:
        "logs/extract/{study}-view{view}-shard{shard}-{key}.tsv"
    threads: PARAMS.compute.threads
    resources:
        mem_mb=2000,
        runtime=120,
        gpu=GPUS,
    params:
        image_size=lambda w: study(w).image_size,
        view=lambda w: int(w.view),
        neighbours=PARAMS.features.neighbours,
        compute=COMPUTE,
    message:
        "Extracting features (view {wildcards.view}, shard {wildcards.shard})"
    shell:
        STEP


rule scorer:
    """Teach a method's scorer the shown training masks. One serves all seeds and keeps."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "shown.json"),
        backbone=content_of(rules.backbone),
        masks=MASKS.listed(),
        mask_listing=content_of(rules.manifest, "shown-masks.json"),
    output:
        stored("scorer/{study}-{method}", "scorer.safetensors"),
    log:
        "logs/scorer/{study}-{method}-{key}.log",
    benchmark:
        "logs/scorer/{study}-{method}-{key}.tsv"
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        image_size=lambda w: study(w).image_size,
        method=lambda w: spec(w).target,
        options=options,
    message:
        "Teaching {wildcards.method} the masks"
    shell:
        STEP


SCORER = made_by(rules.scorer, "scorer.safetensors").when(lambda w: spec(w).has_scorer)
TUNED_PRIORS = made_by("tune", "trials.json").when(tuned)


rule encode:
    """Run the backbone over one shard while a method cuts its tokens, at every keep."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "{split}-{shard}.json"),
        backbone=content_of(rules.backbone),
        scorer=SCORER,
        tuning=TUNED_PRIORS,
    output:
        stored("encode/{study}-{method}-{split}-{shard}", "encoded.safetensors", size=encoded_bytes),
    log:
        "logs/encode/{study}-{method}-{split}-{shard}-{key}.log",
    benchmark:
        "logs/encode/{study}-{method}-{split}-{shard}-{key}.tsv"
    threads: PARAMS.compute.threads
    resources:
        mem_mb=1500,
        runtime=240,
        gpu=GPUS,
    params:
        image_size=lambda w: study(w).image_size,
        method=lambda w: spec(w).target,
        variants=lambda w: [(keep, options(w)) for keep in keeps(w)],
        priors=lambda w: spec(w).priors,
        compute=COMPUTE,
    message:
        "Running the backbone under {wildcards.method} ({wildcards.split} images, shard {wildcards.shard})"
    shell:
        STEP


rule trials:
    """Run the backbone over validation images under each setting of the priors."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "tuning.json"),
        backbone=content_of(rules.backbone),
    output:
        stored("encode/{study}-trials", "encoded.safetensors"),
    log:
        "logs/encode/{study}-trials-{key}.log",
    benchmark:
        "logs/encode/{study}-trials-{key}.tsv"
    threads: PARAMS.compute.threads
    resources:
        mem_mb=1500,
        runtime=240,
        gpu=GPUS,
    params:
        image_size=lambda w: study(w).image_size,
        method=lambda w: next(own.target for own in specs(w).values() if own.priors),
        variants=lambda w: [(PARAMS.priors.keep, priors) for priors in TRIED],
        compute=COMPUTE,
    message:
        "Trying the priors on validation images"
    shell:
        STEP
