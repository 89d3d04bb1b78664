# From predictions to results, tables, figures and exported models.

from medtokenbudget.evaluation.provenance import PUBLISHED, RESULT_FILES, timings_in


def predictions(w):
    if method(w).spec.after:
        at = ["budgets"] if PARAMS.budget in PARAMS.budgets else ["budgets", "budget"]
        return output_of(rules.predict, w, at=at)
    return output_of(rules.infer if method(w).fine_tuned else rules.classify, w)


def passes(w):
    """The features, encodings or pixels behind a prediction."""
    if method(w).spec.after:
        return features(w)
    return pixels(w) if method(w).fine_tuned else encodings(w)


def exports(w):
    names = dict.fromkeys(run.method for run in runs(w) if method(run).spec.exported)
    return output_of(rules.export, w, method=[*names])


def exported(*functions):
    """An input function: what these give for the first seed and fold of the exported protocol."""
    return lambda w: one([p for of in functions for p in of(Job(w.items(), **method(w).exported))])


def archived(w):
    """What a study keeps in artifacts/."""
    return lesions(w) + for_tests(heads, probes, fine_tuned, scorer, tuning, predictions)(w)


def reported(w):
    """What tables and figures are made of."""
    files = [*expand(rules.evaluate.output, study=w.study), *output_of(rules.provenance, w)]
    return files + timings(w, *study(w).given.timed)


def besides(w):
    """And what no rule makes: the published figures, and any timings that `bench` has left."""
    made = [Path(file).name for file in timings(w, *study(w).given.timed)]
    saved = [file for file in timings_in(Path("results", w.study)) if file.name not in made]
    return [os.path.relpath(file) for file in (PUBLISHED, *saved)]


rule evaluate:
    input:
        predictions=for_tests(predictions),
        manifest=rules.manifest.output.folder,
        shape=lambda w: prepared(w, "backbone/shape.json"),
        masks=lambda w: one(lesions(w)),
        tuning=for_tests(tuning),
    output:
        multiext("work/{study}/evaluate/", *RESULT_FILES, RECEIPT),
    log:
        "logs/evaluate/{study}.log",
    resources:
        **LIGHT,
    params:
        code=code("evaluate"),
        settings=lambda w: dict(
            methods=study(w).methods,
            candidates=study(w).candidates,
            budget=PARAMS.budget,
            claim_budget=study(w).given.claim_budget,
            explored_groups=study(w).given.explored_groups,
        ),
    message:
        "Computing measures, intervals and verdicts"
    script:
        "../scripts/step.py"


rule probabilities:
    input:
        predictions=for_tests(predictions),
        manifest=rules.manifest.output.folder,
    output:
        folder=directory("work/{study}/probabilities"),
    log:
        "logs/probabilities/{study}.log",
    resources:
        **LIGHT,
    params:
        code=code("probabilities"),
        settings=dict(budget=PARAMS.budget),
    message:
        "Listing each image's probabilities"
    script:
        "../scripts/step.py"


rule export:
    """The first seed's model, in the form that `mtb predict` reads."""
    input:
        weights=exported(heads, probes, fine_tuned),
        scorer=lambda w: [] if method(w).fine_tuned else exported(scorer)(w),
        tuning=exported(tuning),
        backbone=weights,
        summary=listed("summary.json"),
    output:
        folder=directory("work/{study}/export/{method}"),
    log:
        "logs/export/{study}-{method}.log",
    resources:
        **LIGHT,
    params:
        code=code("export"),
        watch=lambda w: watch(*filter(None, [method(w).source])),
        settings=lambda w: dict(
            card=method(w).card,
            source=method(w).source,
            own_head=own_head(w) if method(w).own_head else None,
            priors=method(w).spec.priors,
            variant=method(w).variant,
        ),
    message:
        "Exporting {wildcards.method}"
    script:
        "../scripts/step.py"


rule provenance:
    input:
        data=lambda w: receipts(download_files(w) + data_files(w)),
        manifest=rules.manifest.output.folder,
        backbone=rules.backbone.output.folder,
        masks=lambda w: one(lesions(w)),
        passes=lambda w: receipts(for_tests(passes)(w)),
        archived=archived,
        exports=exports,
        evaluation=rules.evaluate.output[0],
    output:
        multiext("work/{study}/provenance/", "provenance.json", RECEIPT),
    log:
        "logs/provenance/{study}.log",
    localrule: True
    params:
        code=code("provenance"),
        watch=lambda w: watch(*study(w).own_data, *study(w).own_backbone),
        settings=lambda w: dict(
            record=study(w).record | {"methods": study(w).methods},
            own_files=watch(*study(w).own_data, *study(w).own_backbone),
        ),
    message:
        "Recording what the results were made from"
    script:
        "../scripts/step.py"


rule latex:
    input:
        files=reported,
    output:
        folder=directory("work/{study}/latex"),
    log:
        "logs/latex/{study}.log",
    resources:
        **LIGHT,
    params:
        code=code("latex"),
        watch=lambda w: watch(*besides(w)),
        settings=lambda w: dict(besides=besides(w)),
    message:
        "Writing the tables"
    script:
        "../scripts/step.py"


use rule latex as figures with:
    output:
        folder=directory("work/{study}/figures"),
    log:
        "logs/figures/{study}.log",
    params:
        code=code("figures"),
    message:
        "Drawing the plots"


use rule latex as pictures with:
    input:
        files=reported,
        manifest=rules.manifest.output.folder,
        masks=lambda w: one(lesions(w)),
        predictions=for_tests(predictions),
    output:
        folder=directory("work/{study}/pictures"),
    log:
        "logs/pictures/{study}.log",
    params:
        code=code("pictures"),
    message:
        "Writing report.html"
