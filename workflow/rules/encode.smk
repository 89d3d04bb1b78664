# The methods before and inside the backbone: its passes over the images, on fewer tokens.

SCORER = made_by("scorer", "scorer.safetensors").when(lambda w: method(w).spec.has_scorer)
TUNED = made_by("tune", "trials.json").when(lambda w: method(w).tuned)


rule scorer:
    """Teaching {method} the training masks{fold}. One scorer serves all seeds."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "shown{fold}.json"),
        backbone=content_of(rules.backbone),
        masks=MASKS.listed(),
        outlines=content_of(rules.manifest, "shown-masks{fold}.json"),
    output:
        stored("scorer/{study}-{method}{fold}", "scorer.safetensors"),
    log:
        "logs/scorer/{study}-{method}{fold}-{key}.log",
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        method=lambda w: method(w).spec.target,
        options=lambda w: method(w).options,
        keeps=lambda w: method(w).scorer_keeps,
        detail_size=lambda w: method(w).detail_size,
        blocks=lambda w: method(w).blocks,
        small_lesions=lambda w: study(w).given.small_lesions,
    shell:
        STEP


rule encode:
    """Running the backbone under {method} ({split} images{fold}{external}, shard {shard}). At every keep."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, lambda w: f"{listing(w)}-{w.shard}.json"),
        backbone=content_of(rules.backbone),
        scorer=SCORER,
        tuning=TUNED,
    output:
        stored(
            "encode/{study}-{method}-{split}{fold}{external}-{shard}",
            "encoded.safetensors",
            size=encoded_bytes,
        ),
    log:
        "logs/encode/{study}-{method}-{split}{fold}{external}-{shard}-{key}.log",
    benchmark:
        "logs/encode/{study}-{method}-{split}{fold}{external}-{shard}-{key}.tsv"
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
        detail_size=lambda w: method(w).detail_size,
        blocks=lambda w: method(w).blocks,
        store_looks=lambda w: method(w).spec.learns_pooling,
        keep_head=lambda w: study(w).given.keep_head,
        compute=COMPUTE,
    shell:
        ON_CARD + STEP
