# The methods after the backbone, each with a head that is trained on cached features.


FEATURES = made_by(rules.extract, view=[*range(VIEWS)], shard=shards)


rule train:
    """Train one method under one protocol with one seed."""
    input:
        features=FEATURES,
        targets=content_of(rules.manifest, "{protocol}.safetensors"),
        masks=LESIONS.when(lambda w: spec(w).masks),
    output:
        stored(
            "train/{study}-{protocol}-{method}-{seed}",
            "model.safetensors",
            "history.json",
            scratch=pooled_bytes,
        ),
    log:
        "logs/train/{study}-{protocol}-{method}-{seed}-{key}.log",
    benchmark:
        "logs/train/{study}-{protocol}-{method}-{seed}-{key}.tsv"
    threads: PARAMS.compute.threads
    resources:
        mem_mb=1500,
        runtime=720,
        gpu=GPUS,
    params:
        method=lambda w: spec(w).target,
        options=options,
        reads_masks=lambda w: spec(w).masks,
        views=VIEWS,
        compute=COMPUTE,
        seed=lambda w: int(w.seed),
        schedule=lambda w: asdict(schedule(w)),
        optimiser=PARAMS.train.model_dump(),
    message:
        "Training {wildcards.method} ({wildcards.protocol} protocol, seed {wildcards.seed})"
    shell:
        STEP


HEADS = made_by(rules.train, "model.safetensors", seed=PARAMS.seeds).when(is_trained)


rule predict:
    """Apply every seed's model to the reported images, at `budgets` or else at `budget` alone."""
    input:
        models=HEADS,
        features=FEATURES,
        targets=content_of(rules.manifest, "{protocol}.safetensors"),
        masks=LESIONS.when(lambda w: spec(w).masks),
    output:
        stored("predict/{study}-{protocol}-{method}-{at}", "predictions.safetensors"),
    log:
        "logs/predict/{study}-{protocol}-{method}-{at}-{key}.log",
    benchmark:
        "logs/predict/{study}-{protocol}-{method}-{at}-{key}.tsv"
    threads: PARAMS.compute.threads
    resources:
        mem_mb=1500,
        runtime=120,
        gpu=GPUS,
    params:
        method=lambda w: spec(w).target,
        options=options,
        reads_masks=lambda w: spec(w).masks,
        views=VIEWS,
        compute=COMPUTE,
        protocol=lambda w: w.protocol,
        name=lambda w: w.method,
        seeds=PARAMS.seeds,
        budgets=lambda w: PARAMS.budgets if w.at == "budgets" else [PARAMS.budget],
    message:
        "Predicting with {wildcards.method} ({wildcards.protocol} protocol)"
    shell:
        STEP
