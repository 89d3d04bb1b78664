# The methods before and inside the backbone, which have linear classifiers and follow `strict`.


ENCODED = made_by(rules.encode, split=encoded_split, shard=lambda w: shards(w, encoded_split(w)))


rule probe:
    """Fit one seed's classifier on the unreduced model, or on a method that needs its own."""
    input:
        encoded=ENCODED,
        targets=content_of(rules.manifest, "strict.safetensors"),
    output:
        stored("probe/{study}-{method}-{seed}", "probe.safetensors"),
    log:
        "logs/probe/{study}-{method}-{seed}-{key}.log",
    resources:
        mem_mb=2500,
        runtime=60,
    params:
        keeps=keeps,
        optimiser=PARAMS.train.model_dump(),
        epochs=lambda w: study(w).epochs.probe,
        seed=lambda w: int(w.seed),
    message:
        "Fitting the classifier of {wildcards.method} (seed {wildcards.seed})"
    shell:
        STEP


PROBES = made_by(rules.probe, method=classifier, seed=PARAMS.seeds)


rule tune:
    """Score each setting of the priors under the first seed's classifier."""
    input:
        trials=made_by(rules.trials),
        probe=made_by(rules.probe, method=UNREDUCED, seed=PARAMS.seeds[0]),
        targets=content_of(rules.manifest, "strict.safetensors"),
        rows=content_of(rules.manifest, "tuning-rows.json"),
    output:
        stored("tune/{study}", "trials.json", "owners.npy"),
    log:
        "logs/tune/{study}-{key}.log",
    resources:
        mem_mb=500,
        runtime=10,
    params:
        settings=TRIED,
    message:
        "Choosing the priors"
    shell:
        STEP


rule classify:
    """Apply every seed's classifier to the test images. It writes what `predict` does."""
    input:
        encoded=ENCODED,
        probes=PROBES,
        among=content_of(rules.manifest, "strict.safetensors").when(
            lambda w: not spec(w).classifier
        ),
    output:
        stored("classify/{study}-{method}", "predictions.safetensors"),
    log:
        "logs/classify/{study}-{method}-{key}.log",
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        name=lambda w: w.method,
        seeds=PARAMS.seeds,
        keeps=keeps,
    message:
        "Predicting with {wildcards.method}"
    shell:
        STEP
