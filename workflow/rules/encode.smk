# The methods before and inside the backbone: its passes over the images, on fewer tokens.

SCORER = made_by("scorer", "scorer.safetensors").when(lambda w: method(w).spec.has_scorer)
TUNED = made_by("tune", "trials.json").when(lambda w: method(w).tuned)


rule scorer:
    """Teaching {method} the training masks. One scorer serves all seeds and keeps."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "shown.json"),
        backbone=content_of(rules.backbone),
        masks=MASKS.listed(),
        outlines=content_of(rules.manifest, "shown-masks.json"),
    output:
        stored("scorer/{study}-{method}", "scorer.safetensors"),
    log:
        "logs/scorer/{study}-{method}-{key}.log",
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        method=lambda w: method(w).spec.target,
        options=lambda w: method(w).options,
    shell:
        STEP


rule encode:
    """Running the backbone under {method} ({split} images, shard {shard}). At every keep."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "{split}-{shard}.json"),
        backbone=content_of(rules.backbone),
        scorer=SCORER,
        tuning=TUNED,
    output:
        stored("encode/{study}-{method}-{split}-{shard}", "encoded.safetensors", size=encoded_bytes),
    log:
        "logs/encode/{study}-{method}-{split}-{shard}-{key}.log",
    benchmark:
        "logs/encode/{study}-{method}-{split}-{shard}-{key}.tsv"
    group:
        together("encode", jobs=12)
    threads: placement.pass_threads
    resources:
        mem_mb=host_mb(1500),
        runtime=20 if GPUS else 240,
        gpu=GPUS,
        gpu_mb=card_mb(for_pass),
    params:
        method=lambda w: method(w).spec.target,
        variants=variants,
        priors=lambda w: method(w).spec.priors,
        keep_head=lambda w: study(w).given.keep_head,
        compute=COMPUTE,
    shell:
        ON_CARD + STEP
