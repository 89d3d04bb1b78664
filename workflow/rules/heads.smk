# The methods after the backbone, each with a head that is trained on cached features.

from dataclasses import asdict

from medtokenbudget.hardware.footprint import head_mb
from medtokenbudget.training.protocols import schedule_for

SIGNALS = "class_token.npy entropy.npy norm.npy contrast.npy teacher.npy received.npy".split()


def features(w):
    """Every shard of the first view, then of the next. An external set has one view."""
    external = w.get("external", "")
    views, numbers = [*range(1 if external else VIEWS)], shards(w, f"all{external}")
    return output_of(rules.extract, w, view=views, shard=numbers, external=external)


def head_masks(w):
    if not (method(w).spec.masks and lesions(w)) or w.get("external"):
        return []
    return f"work/{w.study}/masks/{'strict' if w.protocol == 'strict' else 'lesion'}.npy"


def heads(w):
    """Each seed's. A method that reads every mask has none unless every image has one."""
    spec = method(w).spec
    if not spec.after or (
        spec.masks == "all" and summary(w)["masked"][w.protocol] < summary(w)["images"]
    ):
        return []
    return output_of(rules.train, w, seed=study(w).seeds)


def head_settings(w):
    return dict(
        method=method(w).spec.target,
        options=method(w).options,
        reads_masks=method(w).spec.masks,
        views=1 if w.get("external") else VIEWS,
        compute=study(w).compute,
    )


def card_mb_of_head(w):
    batch = study(w).optimiser(w.protocol)["batch_size"]
    return GPUS and head_mb(batch, summary(w)["side"] ** 2, summary(w)["width"])


rule extract:
    input:
        listing=listed("all{external}-{shard}.json"),
        backbone=weights,
    output:
        multiext(
            "work/{study}/extract/view{view}-{shard}{external}/", "tokens.npy", *SIGNALS, RECEIPT
        ),
    log:
        "logs/extract/{study}-view{view}-{shard}{external}.log",
    cache: True
    group:
        "extract" if GPUS else None
    threads: PASS_THREADS
    resources:
        mem_mb=2000 + CUDA_MB,
        runtime=10 if GPUS else 120,
        gpu=GPUS,
        gpu_mb=card_mb_of_pass,
    params:
        code=code("extract"),
        settings=lambda w: dict(
            view=int(w.view),
            neighbours=PARAMS.features.neighbours,
            attention=study(w).given.attention,
            compute=study(w).compute,
        ),
    message:
        "Extracting features"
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
        multiext(
            "work/{study}/train/{protocol}-{method}-{seed}{fold}/",
            "model.safetensors",
            "history.json",
            RECEIPT,
        ),
    log:
        "logs/train/{study}-{protocol}-{method}-{seed}{fold}.log",
    cache: True
    group:
        "train" if GPUS else None
    threads: THREADS
    resources:
        mem_mb=1500 + CUDA_MB,
        runtime=120 if GPUS else 720,
        gpu=GPUS,
        gpu_mb=card_mb_of_head,
    params:
        code=method_code("train"),
        settings=lambda w: dict(
            head_settings(w),
            seed=seed(w),
            schedule=asdict(schedule_for(w.protocol, method(w).spec, study(w).params)),
            optimiser=study(w).optimiser(w.protocol),
        ),
    message:
        "Training {wildcards.method}"
    script:
        "../scripts/step.py"


rule predict:
    """With every seed's head. `at` is `budgets`, or `budget` where that is none of them."""
    input:
        lambda w: receipts(features(w)),
        features=features,
        models=heads,
        targets=tested_on,
        masks=head_masks,
    output:
        multiext("work/{study}/predict/{protocol}-{method}-{at}{fold}{external}/", *PREDICTED),
    log:
        "logs/predict/{study}-{protocol}-{method}-{at}{fold}{external}.log",
    cache: True
    group:
        "predict" if GPUS else None
    threads: THREADS
    resources:
        mem_mb=1500 + CUDA_MB,
        runtime=10 if GPUS else 120,
        gpu=GPUS,
        gpu_mb=card_mb_of_head,
    params:
        code=method_code("predict"),
        settings=lambda w: dict(
            head_settings(w) | run_of(w),
            reads_labels=method(w).spec.labels,
            budgets=PARAMS.budgets if w.at == "budgets" else [PARAMS.budget],
        ),
    message:
        "Predicting with {wildcards.method}"
    script:
        "../scripts/step.py"
