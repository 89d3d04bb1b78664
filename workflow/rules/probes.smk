# The linear classifiers of the methods before and inside the backbone, which follow `strict`.
# With `keep_head`, none is fitted: the checkpoint's own head takes their place.

FITS = lambda w: not study(w).given.keep_head
# Each class's output. It is found while planning, so a mismatch stops the run before any encoding.
OWN_HEAD = files(
    lambda w: study(w).output_of(summary(w)["classes"], keyed.read("backbone", "head.json", w))
).when(lambda w: not FITS(w))
ENCODED = made_by("encode").over(passes)
PROBED = lambda w: FITS(w) and not method(w).fine_tuned
PROBES = made_by("probe", method=lambda w: method(w).classifier, seed=PARAMS.seeds).when(PROBED)


rule probe:
    """Fitting the classifier of {method} (seed {seed}{fold}). There is one for each keep."""
    input:
        encoded=ENCODED,
        targets=content_of(rules.manifest, "strict{fold}.safetensors"),
    output:
        stored("probe/{study}-{method}-{seed}{fold}", "probe.safetensors"),
    log:
        "logs/probe/{study}-{method}-{seed}{fold}-{key}.log",
    resources:
        mem_mb=2500,
        runtime=120,
    params:
        keeps=lambda w: method(w).keeps,
        optimiser=lambda w: study(w).optimiser("strict"),
        epochs=lambda w: study(w).given.epochs.probe,
        min_steps=lambda w: study(w).given.min_steps,
        class_weighting=lambda w: study(w).given.class_weighting,
        penalty=lambda w: study(w).given.probe_penalty,
        seed=seed,
    shell:
        STEP


rule tune:
    """Choosing the priors on validation images{fold}."""
    input:
        trials=made_by(rules.encode, method=TRIAL, split="tuning", external="", shard="0000"),
        probe=made_by(rules.probe, method=UNREDUCED, seed=PARAMS.seeds[0]).when(FITS),
        own_head=OWN_HEAD,
        targets=content_of(rules.manifest, "strict{fold}.safetensors"),
        rows=content_of(rules.manifest, "tuning-rows{fold}.json"),
    output:
        stored("tune/{study}{fold}", "trials.json", "owners.npy"),
    log:
        "logs/tune/{study}{fold}-{key}.log",
    resources:
        **LIGHT,
    params:
        settings=lambda w: study(w).tried,
    shell:
        STEP


rule classify:
    """Predicting with {method}{fold}{external}. This writes the same format as `predict`."""
    input:
        encoded=ENCODED,
        probes=PROBES,
        own_head=OWN_HEAD,
        among=content_of(rules.manifest, tested_on).when(
            lambda w: w.external or method(w).split == "all"
        ),
    output:
        stored("classify/{study}-{method}{fold}{external}", "predictions.safetensors"),
    log:
        "logs/classify/{study}-{method}{fold}{external}-{key}.log",
    resources:
        **LIGHT,
    params:
        run=run_of,
        fold=lambda w: fold_number(w.fold),
        keeps=lambda w: method(w).keeps,
    shell:
        STEP
