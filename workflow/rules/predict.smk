# Every model's predictions, however it was trained.

from medtokenbudget.data.manifest.parts import fold_number

PREDICTED = "predictions.safetensors", "run.json", "curves.json", RECEIPT


def passes(w):
    """The features, encodings or pixels behind a prediction."""
    return {"heads": features, "probes": encodings, "fine_tuned": pixels}[method(w).kind](w)


def trained(w):
    """Each seed's weights."""
    return heads(w) + probes(w) + fine_tuned(w)


def predictions(w):
    apart = method(w).spec.after and PARAMS.budget not in PARAMS.budgets
    return output_of(rules.predict, w, at=["budgets", "budget"] if apart else "budgets")


def tested_on(w):
    """The manifest's targets for the images that a prediction is of."""
    name = w.external[1:] or w.protocol + w.fold
    return prepared(w, f"manifest/{name}.safetensors")


def budgets(w):
    if not method(w).spec.after:
        return method(w).keeps
    return PARAMS.budgets if w.at == "budgets" else [PARAMS.budget]


rule predict:
    """With every seed's weights. `at` is `budgets`, or `budget` where that is none of them."""
    input:
        lambda w: receipts(passes(w)),
        passes=passes,
        models=trained,
        targets=tested_on,
        masks=head_masks,
        backbone=weights,
        tuning=lambda w: one(tuning(w)),
    output:
        multiext("work/{study}/predict/{protocol}-{method}-{at}{fold}{external}/", *PREDICTED),
    log:
        "logs/predict/{study}-{protocol}-{method}-{at}{fold}{external}.log",
    cache: True
    group:
        "predict" if GPUS else None
    threads: THREADS
    resources:
        **on_device(
            mem_mb=2000,
            minutes=(240, 20),
            gpu_mb=lambda w: head_on_card(w) if method(w).spec.after else pass_on_card(w),
        ),
    params:
        code=lambda w: code("predict", method(w).predictor, method(w).spec.target),
        settings=lambda w: dict(
            predictor=method(w).predictor,
            model=method(w).to_predict(summary(w), bool(w.external)),
            test_set=w.external[1:] or w.protocol,
            name=w.method,
            seeds=study(w).seeds,
            budgets=budgets(w),
            fold=fold_number(w.fold),
        ),
    script:
        "../scripts/step.py"
