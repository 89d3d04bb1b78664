# The methods after the backbone, each with a head that is trained on cached features.

FEATURES = made_by("extract", view=[*range(VIEWS)], external="", shard=lambda w: shards(w, "all"))
EXTERNAL_FEATURES = made_by("extract", view=0, shard=lambda w: shards(w, f"all{w.external}"))
HEAD_MASKS = made_by("masks", lambda w: study(w).lesion_file(w.protocol)).when(
    lambda w: method(w).spec.masks and MASKED(w)
)


rule extract:
    """Extracting features (view {view}, shard {shard}{external})."""
    input:
        images=IMAGES.listed(),
        listing=content_of(rules.manifest, "all{external}-{shard}.json"),
        backbone=content_of(rules.backbone),
    output:
        stored(
            "extract/{study}{external}-view{view}-shard{shard}", "tokens.npy", size=feature_bytes
        ),
    log:
        "logs/extract/{study}{external}-view{view}-shard{shard}-{key}.log",
    benchmark:
        "logs/extract/{study}{external}-view{view}-shard{shard}-{key}.tsv"
    group:
        together("extract", jobs=24)
    threads: placement.pass_threads
    resources:
        mem_mb=host_mb(2000),
        runtime=10 if GPUS else 120,
        gpu=GPUS,
        gpu_mb=card_mb(for_pass),
    params:
        view=lambda w: int(w.view),
        neighbours=PARAMS.features.neighbours,
        attention=lambda w: study(w).given.attention,
        compute=COMPUTE,
    shell:
        ON_CARD + STEP


rule train:
    """Training {method} ({protocol} protocol, seed {seed}{fold})."""
    input:
        features=FEATURES,
        targets=content_of(rules.manifest, "{protocol}{fold}.safetensors"),
        masks=HEAD_MASKS,
        lender=made_by("train", method=lambda w: method(w).classifier).when(
            lambda w: method(w).spec.classifier
        ),
    output:
        stored(
            "train/{study}-{protocol}-{method}-{seed}{fold}",
            "model.safetensors",
            scratch=pooled_bytes,
        ),
    log:
        "logs/train/{study}-{protocol}-{method}-{seed}{fold}-{key}.log",
    benchmark:
        "logs/train/{study}-{protocol}-{method}-{seed}{fold}-{key}.tsv"
    group:
        together("train", jobs=6)
    threads: PARAMS.compute.threads
    resources:
        mem_mb=host_mb(1500, mapped=lambda w: VIEWS * view_bytes(w) + pooled_bytes(w)),
        runtime=120 if GPUS else 720,
        gpu=GPUS,
        gpu_mb=card_mb(for_head),
    params:
        method=lambda w: method(w).spec.target,
        options=lambda w: method(w).options,
        reads_masks=lambda w: method(w).spec.masks,
        views=VIEWS,
        compute=COMPUTE,
        seed=seed,
        schedule=lambda w: asdict(schedule_for(w.protocol, method(w).spec, study(w).params)),
        optimiser=lambda w: study(w).optimiser(w.protocol),
    shell:
        ON_CARD + STEP


rule predict:
    """Predicting with {method} ({protocol} protocol{fold}{external}). `at` is `budgets`, or `budget` alone."""
    input:
        models=made_by(rules.train, "model.safetensors", seed=PARAMS.seeds).when(is_trained),
        features=files(lambda w: (EXTERNAL_FEATURES if w.external else FEATURES).find(w)),
        targets=content_of(rules.manifest, tested_on),
        masks=HEAD_MASKS.when(lambda w: not w.external),
    output:
        stored(
            "predict/{study}-{protocol}-{method}-{at}{fold}{external}", "predictions.safetensors"
        ),
    log:
        "logs/predict/{study}-{protocol}-{method}-{at}{fold}{external}-{key}.log",
    benchmark:
        "logs/predict/{study}-{protocol}-{method}-{at}{fold}{external}-{key}.tsv"
    group:
        together("predict", jobs=24)
    threads: PARAMS.compute.threads
    resources:
        mem_mb=host_mb(1500, mapped=view_bytes),
        runtime=10 if GPUS else 120,
        gpu=GPUS,
        gpu_mb=card_mb(for_head),
    params:
        method=lambda w: method(w).spec.target,
        options=lambda w: method(w).options,
        reads_masks=lambda w: method(w).spec.masks,
        reads_labels=lambda w: method(w).spec.labels,
        views=lambda w: 1 if w.external else VIEWS,
        compute=COMPUTE,
        run=run_of,
        fold=lambda w: fold_number(w.fold),
        budgets=lambda w: PARAMS.budgets if w.at == "budgets" else [PARAMS.budget],
    shell:
        ON_CARD + STEP
