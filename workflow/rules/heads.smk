# The methods after the backbone, each with a head that is trained on cached features.

from dataclasses import asdict

from medtokenbudget.training.protocols import schedule_for

FEATURES = [f"{n}.npy" for n in "tokens class_token entropy norm contrast teacher received".split()]


def features(w):
    """Every shard of the first view, then of the next. An external set has one view."""
    external = w.get("external", "")
    views, numbers = [*range(1 if external else VIEWS)], shards(w, f"all{external}")
    return output_of(rules.extract, w, view=views, shard=numbers, external=external)


def head_masks(w):
    if not (method(w).spec.after and method(w).spec.masks and lesions(w)) or w.get("external"):
        return []
    return f"work/{w.study}/masks/{'strict' if w.protocol == 'strict' else 'lesion'}.npy"


def heads(w):
    """Each seed's."""
    if not method(w).spec.after or not method(w).has_head(summary(w), w.protocol):
        return []
    return output_of(rules.train, w, seed=study(w).seeds)


def head_on_card(w):
    return method(w).head_mb(summary(w), w.protocol)


rule extract:
    input:
        listing=listed("all{external}-{shard}.json"),
        backbone=weights,
    output:
        multiext("work/{study}/extract/view{view}-{shard}{external}/", *FEATURES, RECEIPT),
    log:
        "logs/extract/{study}-view{view}-{shard}{external}.log",
    cache: True
    group:
        "extract" if GPUS else None
    threads: PASS_THREADS
    resources:
        **on_device(mem_mb=2000, minutes=(120, 10), gpu_mb=pass_on_card),
    params:
        code=code("extract"),
        settings=lambda w: dict(
            view=int(w.view),
            neighbours=PARAMS.features.neighbours,
            attention=study(w).given.attention,
            compute=study(w).compute,
        ),
    script:
        "../scripts/step.py"


rule train:
    """One method with one seed. A killed job resumes from its last epoch."""
    input:
        lambda w: receipts(features(w)),
        features=features,
        targets=listed("{protocol}{fold}.safetensors"),
        masks=head_masks,
        lender=lambda w: one(output_of(rules.train, w, method=method(w).spec.classifier or [])),
    output:
        multiext("work/{study}/train/{protocol}-{method}-{seed}{fold}/", *TRAINED),
    log:
        "logs/train/{study}-{protocol}-{method}-{seed}{fold}.log",
    cache: True
    group:
        "train" if GPUS else None
    threads: THREADS
    resources:
        **on_device(mem_mb=1500, minutes=(720, 120), gpu_mb=head_on_card),
    params:
        code=method_code("train"),
        settings=lambda w: dict(
            method(w).head,
            views=VIEWS,
            seed=seed(w),
            schedule=asdict(schedule_for(w.protocol, method(w).spec, study(w).params)),
            optimiser=study(w).optimiser(w.protocol),
        ),
    script:
        "../scripts/step.py"
