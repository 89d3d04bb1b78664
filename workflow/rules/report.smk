# From predictions to results, tables, figures and exported models.

AT = ["budgets"] if PARAMS.budget in PARAMS.budgets else ["budgets", "budget"]
AFTER, WITHIN = tests_of(runs_after), tests_of(runs_within)
PREDICTED = by_kind(made_by("predict", at=AT), made_by("classify"), made_by("infer"))
PREDICTIONS = PREDICTED.over(AFTER) | PREDICTED.over(WITHIN)
TUNING = made_by("tune").when(lambda w: method(w).tuned).over(WITHIN)
TRAINED = made_by("train", seed=PARAMS.seeds).when(is_trained).over(AFTER)
MODELS = TRAINED | (PROBES | FINE_TUNED | SCORER).over(WITHIN) | TUNING | PREDICTIONS
SYNTHETIC = made_by("synthesize").when(lambda w: study(w).given.synthetic_images)
DATA = DOWNLOADS | SYNTHETIC | made_by("backbone") | made_by("manifest") | LESIONS
BESIDES = files(lambda w: [*map(keyed.own, [PUBLISHED, *timings_in(Path("results", w.study))])])
SAVED = made_by("evaluate", "{table}", table=[*REPORTED_TABLES]) | BESIDES
SAVED |= made_by("provenance", "provenance.json")
PROBE = made_by("probe", method=lambda w: method(w).classifier).when(FITS)


rule evaluate:
    """Computing measures, intervals and verdicts."""
    input:
        predictions=PREDICTIONS,
        manifest=made_by(rules.manifest),
        shape=content_of(rules.backbone, "shape.json"),
        masks=LESIONS,
        tuning=TUNING,
    output:
        stored("evaluate/{study}", *RESULT_FILES),
    log:
        "logs/evaluate/{study}-{key}.log",
    resources:
        **LIGHT,
    params:
        methods=lambda w: study(w).methods,
        candidates=lambda w: study(w).candidates,
        budget=PARAMS.budget,
        claim_budget=lambda w: study(w).given.claim_budget,
        explored_groups=lambda w: study(w).given.explored_groups,
    shell:
        STEP


rule probabilities:
    """Listing each image's probabilities."""
    input:
        predictions=PREDICTIONS,
        manifest=made_by(rules.manifest),
    output:
        stored("probabilities/{study}", "stamp.json"),
    log:
        "logs/probabilities/{study}-{key}.log",
    resources:
        **LIGHT,
    params:
        budget=PARAMS.budget,
    shell:
        STEP


rule provenance:
    """Recording what the results were made from."""
    input:
        archived=DATA | MODELS,
        evaluation=made_by(rules.evaluate),
    output:
        stored("provenance/{study}", "provenance.json"),
    log:
        "logs/provenance/{study}-{key}.log",
    localrule: True
    params:
        record=record,
    shell:
        STEP


rule latex:
    """Writing the tables."""
    input:
        files=SAVED,
    output:
        stored("latex/{study}", "report.tex", "numbers.tex"),
    log:
        "logs/latex/{study}-{key}.log",
    resources:
        **LIGHT,
    shell:
        STEP


rule figures:
    """Drawing the plots. Which there are depends on the methods."""
    input:
        files=SAVED,
    output:
        stored("figures/{study}", "stamp.json"),
    log:
        "logs/figures/{study}-{key}.log",
    resources:
        **LIGHT,
    shell:
        STEP


rule pictures:
    """Writing report.html. It shows the images, as do Figures 3 and S2."""
    input:
        files=SAVED,
        images=IMAGES.listed(),
        manifest=made_by(rules.manifest),
        masks=LESIONS,
        predictions=PREDICTIONS,
    output:
        stored("pictures/{study}", "report.html"),
    log:
        "logs/pictures/{study}-{key}.log",
    resources:
        **LIGHT,
    shell:
        STEP


rule export:
    """Exporting {method}. It is the first seed's model, in the form that `mtb predict` reads."""
    input:
        weights=exported(by_kind(made_by("train"), PROBE, made_by("fine_tune"))),
        own_head=OWN_HEAD.when(lambda w: method(w).own_head),
        scorer=exported(SCORER.when(lambda w: not method(w).fine_tuned)),
        tuning=exported(TUNED),
        source=files(lambda w: keyed.own(method(w).source)),
        backbone=content_of(rules.backbone),
        summary=content_of(rules.manifest, "summary.json"),
    output:
        stored("export/{study}-{method}", "model.json", "model.safetensors"),
    log:
        "logs/export/{study}-{method}-{key}.log",
    resources:
        **LIGHT,
    params:
        card=lambda w: method(w).card,
        priors=lambda w: method(w).spec.priors,
        variant=lambda w: method(w).variant,
    shell:
        STEP
