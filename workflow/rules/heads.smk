# The methods after the backbone, each with a head that is trained on cached features.

FEATURES = made_by("extract", view=[*range(VIEWS)], shard=lambda w: shards(w, "all"))


rule extract:
    """Extracting features (view {view}, shard {shard})."""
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
        compute=COMPUTE,
    shell:
        ON_CARD + STEP


rule train:
    """Training {method} ({protocol} protocol, seed {seed})."""
    input:
        features=FEATURES,
        targets=content_of(rules.manifest, "{protocol}.safetensors"),
        masks=LESIONS.when(lambda w: method(w).spec.masks),
    output:
        stored(
            "train/{study}-{protocol}-{method}-{seed}", "model.safetensors", scratch=pooled_bytes
        ),
    log:
        "logs/train/{study}-{protocol}-{method}-{seed}-{key}.log",
    benchmark:
        "logs/train/{study}-{protocol}-{method}-{seed}-{key}.tsv"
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
        seed=lambda w: int(w.seed),
        schedule=lambda w: asdict(schedule_for(w.protocol, method(w).spec, study(w).params)),
        optimiser=PARAMS.train.model_dump(),
    shell:
        ON_CARD + STEP


rule predict:
    """Predicting with {method} ({protocol} protocol). `at` is `budgets`, or `budget` alone."""
    input:
        models=made_by(rules.train, "model.safetensors", seed=PARAMS.seeds).when(is_trained),
        features=FEATURES,
        targets=content_of(rules.manifest, "{protocol}.safetensors"),
        masks=LESIONS.when(lambda w: method(w).spec.masks),
    output:
        stored("predict/{study}-{protocol}-{method}-{at}", "predictions.safetensors"),
    log:
        "logs/predict/{study}-{protocol}-{method}-{at}-{key}.log",
    benchmark:
        "logs/predict/{study}-{protocol}-{method}-{at}-{key}.tsv"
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
        views=VIEWS,
        compute=COMPUTE,
        run=lambda w: {"protocol": w.protocol, "name": w.method, "seeds": PARAMS.seeds},
        budgets=lambda w: PARAMS.budgets if w.at == "budgets" else [PARAMS.budget],
    shell:
        ON_CARD + STEP
