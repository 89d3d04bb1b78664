# From predictions to results, tables, figures and exported models.

from medtokenbudget.evaluation.provenance import PUBLISHED, timings_in


@plain_errors()
def exports(w):
    names = dict.fromkeys(run.method for run in runs(w) if method(run).spec.exported)
    calibrated = study(w).calibrated(summary(w))
    rules_by_name = {
        name: rules.calibrate if name in calibrated else rules.export for name in names
    }
    return [one(output_of(rule, w, method=name)) for name, rule in rules_by_name.items()]


def exported(*functions):
    """An input function: what these give for the first seed and fold of the exported protocol."""
    return lambda w: one([p for of in functions for p in of(Job(w.items(), **method(w).exported))])


def archived(w):
    """What a study keeps in artifacts/."""
    return lesions(w) + for_tests(trained, scorer, tuning, predictions)(w)


def reported(w):
    """What tables and figures are made of, beside the evaluation."""
    return output_of(rules.provenance, w) + timings(w)


def besides(w):
    """And what no rule makes: the published figures, and any timings that `bench` has left."""
    made = [Path(file).name for file in timings(w)]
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
        folder=directory("work/{study}/evaluate"),
    log:
        "logs/evaluate/{study}.log",
    params:
        code=code("evaluate"),
        settings=lambda w: dict(
            methods=study(w).methods,
            candidates=study(w).candidates,
            budget=PARAMS.budget,
            claim_budget=study(w).given.claim_budget,
            explored_groups=study(w).given.explored_groups,
        ),
    script:
        "../scripts/step.py"


rule export:
    """The first seed's model, in the form that `mtb predict` reads."""
    input:
        weights=exported(trained),
        scorer=lambda w: [] if method(w).fine_tuned else exported(scorer)(w),
        tuning=exported(tuning),
        backbone=weights,
        summary=listed("summary.json"),
    output:
        folder=directory("work/{study}/export/{method}"),
    log:
        "logs/export/{study}-{method}.log",
    params:
        code=code("export"),
        watch=lambda w: watch(*filter(None, [method(w).source])),
        settings=lambda w: dict(
            card=method(w).card,
            source=method(w).source,
            own_head=study(w).own_head(summary(w)) if method(w).own_head else None,
            priors=method(w).spec.priors,
            variant=method(w).variant,
        ),
    script:
        "../scripts/step.py"


rule provenance:
    input:
        data=lambda w: receipts(places(w).downloads + places(w).made),
        manifest=rules.manifest.output.folder,
        backbone=rules.backbone.output.folder,
        candidate_backbones=candidate_backbones,
        masks=lambda w: one(lesions(w)),
        passes=lambda w: receipts(for_tests(passes)(w)),
        archived=archived,
        exports=exports,
        evaluation=rules.evaluate.output.folder,
    output:
        multiext("work/{study}/provenance/", "provenance.json", RECEIPT),
    log:
        "logs/provenance/{study}.log",
    localrule: True
    params:
        code=code("provenance"),
        settings=lambda w: dict(record=study(w).record, own_files=watch(*study(w).own_files)),
    script:
        "../scripts/step.py"


rule render:
    input:
        evaluation=rules.evaluate.output.folder,
        files=reported,
        mistakes=lambda w: one(mistakes(w)),
        manifest=rules.manifest.output.folder,
        masks=lambda w: one(lesions(w)),
        predictions=for_tests(predictions),
    output:
        folder=directory("work/{study}/render"),
    log:
        "logs/render/{study}.log",
    params:
        code=code("render"),
        watch=lambda w: watch(*besides(w)),
        settings=lambda w: dict(besides=besides(w)),
    script:
        "../scripts/step.py"
