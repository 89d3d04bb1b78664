# The methods before and inside the backbone, which follow `strict`: its passes over the images on
# fewer tokens, and their linear classifiers. With `keep_head`, the checkpoint's head classifies.

from medtokenbudget.methods.registry import TRIAL, UNREDUCED

ENCODED = "encoded.safetensors", RECEIPT
FITTED = "probe.safetensors", "histories.json", RECEIPT


def scorer(w):
    return output_of(rules.scorer, w) if method(w).spec.has_scorer else []


def tuning(w):
    return output_of(rules.tune, w) if method(w).tuned else []


def probes(w):
    """Each seed's."""
    if method(w).spec.after or method(w).fine_tuned or study(w).given.keep_head:
        return []
    return output_of(rules.probe, w, method=method(w).classifier, seed=study(w).seeds)


def listing(w):
    """The manifest's name for the images of a pass."""
    return w.split + (w.external if w.split == "all" else w.fold)


def encodings(w):
    """The passes behind a classifier. Folds share what they can."""
    job = Job(study=w.study, method=w.method, external=w.get("external", ""))
    job["split"] = "all" if job.external else method(w).split
    job["fold"] = w.fold if job.split == "test" or scorer(w) or tuning(w) else ""
    return output_of(rules.encode, job, shard=shards(w, listing(job)))


def trials(w):
    return output_of(rules.encode, w, method=TRIAL, split="tuning", external="", shard="0000")


def variants(w):
    if w.split == "tuning":
        return [(PARAMS.priors.keep, priors) for priors in study(w).tried]
    return [(keep, method(w).options) for keep in method(w).keeps]


rule scorer:
    """One scorer serves all seeds."""
    input:
        listing=listed("shown{fold}.json"),
        outlines=listed("shown-masks{fold}.json"),
        backbone=weights,
    output:
        multiext("work/{study}/scorer/{method}{fold}/", "scorer.safetensors", RECEIPT),
    log:
        "logs/scorer/{study}-{method}{fold}.log",
    cache: True
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        code=method_code("scorer"),
        settings=lambda w: dict(
            method=method(w).spec.target,
            options=method(w).options,
            keeps=method(w).scorer_keeps,
            detail_size=method(w).detail_size,
            blocks=method(w).blocks,
            small_lesions=study(w).given.small_lesions,
        ),
    script:
        "../scripts/step.py"


rule encode:
    """One shard, at every keep."""
    input:
        listing=lambda w: prepared(w, f"manifest/{listing(w)}-{w.shard}.json"),
        backbone=weights,
        scorer=lambda w: one(scorer(w)),
        tuning=lambda w: one(tuning(w)),
    output:
        multiext("work/{study}/encode/{method}-{split}{fold}{external}-{shard}/", *ENCODED),
    log:
        "logs/encode/{study}-{method}-{split}{fold}{external}-{shard}.log",
    cache: True
    group:
        "encode" if GPUS else None
    threads: PASS_THREADS
    resources:
        **on_device(mem_mb=1500, minutes=(240, 20), gpu_mb=pass_on_card),
    params:
        code=method_code("encode"),
        settings=lambda w: dict(
            method=method(w).spec.target,
            variants=variants(w),
            priors=method(w).spec.priors,
            detail_size=method(w).detail_size,
            blocks=method(w).blocks,
            store_looks=method(w).spec.learns_pooling,
            keep_head=study(w).given.keep_head,
            compute=study(w).compute,
        ),
    script:
        "../scripts/step.py"


rule probe:
    """One classifier for each keep."""
    input:
        lambda w: receipts(encodings(w)),
        encoded=encodings,
        targets=listed("strict{fold}.safetensors"),
    output:
        multiext("work/{study}/probe/{method}-{seed}{fold}/", *FITTED),
    log:
        "logs/probe/{study}-{method}-{seed}{fold}.log",
    cache: True
    resources:
        mem_mb=2500,
        runtime=120,
    params:
        code=code("probe"),
        settings=lambda w: dict(
            keeps=method(w).keeps,
            optimiser=study(w).optimiser("strict"),
            epochs=study(w).given.epochs.probe,
            min_steps=study(w).given.min_steps,
            class_weighting=study(w).given.class_weighting,
            penalty=study(w).given.probe_penalty,
            seed=seed(w),
        ),
    script:
        "../scripts/step.py"


rule tune:
    input:
        lambda w: receipts(trials(w)),
        trials=lambda w: one(trials(w)),
        probe=lambda w: one(probes(Job(w.items(), method=UNREDUCED))),
        targets=listed("strict{fold}.safetensors"),
        rows=listed("tuning-rows{fold}.json"),
    output:
        multiext("work/{study}/tune/priors{fold}/", "trials.json", "owners.npy", RECEIPT),
    log:
        "logs/tune/{study}{fold}.log",
    cache: True
    params:
        code=code("tune"),
        settings=lambda w: dict(settings=study(w).tried, own_head=study(w).own_head(summary(w))),
    script:
        "../scripts/step.py"
