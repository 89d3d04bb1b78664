# The candidates of `fine_tuning` that have steps. The others stay frozen, and follow probes.smk.

OWN_SIZE = lambda w: method(w).image_size
PIXELS = made_by("resize", size=OWN_SIZE, external="", shard=lambda w: shards(w, "all"))
TEST_PIXELS = made_by("resize", size=OWN_SIZE, shard=lambda w: shards(w, f"all{w.external}"))
FINE_TUNED = made_by("fine_tune", seed=PARAMS.seeds).when(lambda w: method(w).fine_tuned)


rule resize:
    """Resizing the images to {size} pixels (shard {shard}{external})."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "all{external}-{shard}.json"),
    output:
        stored("resize/{study}{external}-{size}-{shard}", "pixels.npy", size=pixel_bytes),
    log:
        "logs/resize/{study}{external}-{size}-{shard}-{key}.log",
    resources:
        mem_mb=lambda w: 500 + 2 * study(w).given.shard_size * 3 * int(w.size) ** 2 // 10**6,
        runtime=120,
    params:
        size=lambda w: int(w.size),
    shell:
        STEP


rule fine_tune:
    """Fine-tuning {method} (seed {seed}{fold})."""
    input:
        pixels=PIXELS,
        targets=content_of(rules.manifest, "strict{fold}.safetensors"),
        backbone=content_of(rules.backbone),
        scorer=SCORER,
        tuning=TUNED,
    output:
        stored(
            "fine_tune/{study}-{method}-{seed}{fold}",
            "model.safetensors",
            size=backbone_bytes,
            scratch=lambda w: 8 * backbone_bytes(w),
        ),
    log:
        "logs/fine_tune/{study}-{method}-{seed}{fold}-{key}.log",
    benchmark:
        "logs/fine_tune/{study}-{method}-{seed}{fold}-{key}.tsv"
    threads: PARAMS.compute.threads
    resources:
        mem_mb=host_mb(3000, mapped=lambda w: summary(w)["images"] * 3 * OWN_SIZE(w) ** 2),
        runtime=120 if GPUS else 1440,
        gpu=GPUS,
        gpu_mb=card_mb(for_fine_tuning),
    params:
        method=lambda w: method(w).spec.target,
        options=lambda w: method(w).options,
        priors=lambda w: method(w).spec.priors,
        keep=lambda w: method(w).candidate.keep,
        blocks=lambda w: method(w).blocks,
        steps=lambda w: method(w).candidate.steps,
        batch_size=lambda w: method(w).candidate.batch_size,
        lr=lambda w: method(w).candidate.lr,
        any_orientation=lambda w: method(w).candidate.any_orientation,
        class_weighting=lambda w: study(w).given.class_weighting,
        seed=seed,
        compute=COMPUTE,
    shell:
        ON_CARD + STEP


rule infer:
    """Predicting with {method}{fold}{external}. This writes the same format as `predict`."""
    input:
        models=FINE_TUNED,
        pixels=TEST_PIXELS,
        targets=content_of(rules.manifest, tested_on),
        backbone=content_of(rules.backbone),
        tuning=TUNED,
    output:
        stored("infer/{study}-{method}{fold}{external}", "predictions.safetensors"),
    log:
        "logs/infer/{study}-{method}{fold}{external}-{key}.log",
    threads: PARAMS.compute.threads
    resources:
        mem_mb=host_mb(2000),
        runtime=20 if GPUS else 240,
        gpu=GPUS,
        gpu_mb=card_mb(for_pass),
    params:
        method=lambda w: method(w).spec.target,
        options=lambda w: method(w).options,
        priors=lambda w: method(w).spec.priors,
        keep=lambda w: method(w).candidate.keep,
        blocks=lambda w: method(w).blocks,
        run=run_of,
        fold=lambda w: fold_number(w.fold),
        compute=COMPUTE,
    shell:
        ON_CARD + STEP
