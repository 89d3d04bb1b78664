# The linear classifiers of the methods before and inside the backbone, which follow `strict`.
# With `keep_head`, none is fitted: the checkpoint's own head takes their place.

FITS = lambda w: not study(w).given.keep_head
# Each class's output. It is found while planning, so a mismatch stops the run before any encoding.
OWN_HEAD = files(
    lambda w: study(w).output_of(summary(w)["classes"], keyed.read("backbone", "head.json", w))
).when(lambda w: not FITS(w))
ENCODED = made_by(
    "encode", split=lambda w: method(w).split, shard=lambda w: shards(w, method(w).split)
)
PROBES = made_by("probe", method=lambda w: method(w).classifier, seed=PARAMS.seeds).when(FITS)


rule probe:
    """Fitting the classifier of {method} (seed {seed}). There is one for each keep."""
    input:
        encoded=ENCODED,
        targets=content_of(rules.manifest, "strict.safetensors"),
    output:
        stored("probe/{study}-{method}-{seed}", "probe.safetensors"),
    log:
        "logs/probe/{study}-{method}-{seed}-{key}.log",
    resources:
        mem_mb=2500,
        runtime=120,
    params:
        keeps=lambda w: method(w).keeps,
        optimiser=PARAMS.train.model_dump(),
        epochs=lambda w: study(w).given.epochs.probe,
        seed=lambda w: int(w.seed),
    shell:
        STEP


rule tune:
    """Choosing the priors on validation images."""
    input:
        trials=made_by(rules.encode, method=TRIAL, split="tuning", shard="0000"),
        probe=made_by(rules.probe, method=UNREDUCED, seed=PARAMS.seeds[0]).when(FITS),
        own_head=OWN_HEAD,
        targets=content_of(rules.manifest, "strict.safetensors"),
        rows=content_of(rules.manifest, "tuning-rows.json"),
    output:
        stored("tune/{study}", "trials.json", "owners.npy"),
    log:
        "logs/tune/{study}-{key}.log",
    resources:
        **LIGHT,
    params:
        settings=lambda w: study(w).tried,
    shell:
        STEP


rule classify:
    """Predicting with {method}. This writes the same format as `predict`."""
    input:
        encoded=ENCODED,
        probes=PROBES,
        own_head=OWN_HEAD,
        among=content_of(rules.manifest, "strict.safetensors").when(
            lambda w: method(w).split == "all"
        ),
    output:
        stored("classify/{study}-{method}", "predictions.safetensors"),
    log:
        "logs/classify/{study}-{method}-{key}.log",
    resources:
        **LIGHT,
    params:
        run=lambda w: {"protocol": "strict", "name": w.method, "seeds": PARAMS.seeds},
        keeps=lambda w: method(w).keeps,
    shell:
        STEP
