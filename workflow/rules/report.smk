# From predictions to results, tables, figures and exported models.


AT = ["budgets"] + ["budget"] * (PARAMS.budget not in PARAMS.budgets)
PREDICTED = made_by(rules.predict, at=AT).over(runs_after)
PREDICTIONS = PREDICTED + made_by(rules.classify).over(runs_within)
TUNING = made_by(rules.tune).when(lambda w: any(map(tuned, runs_within(w))))
FETCHED = made_by(rules.download, file=downloads) + made_by(rules.synthesize).when(is_synthetic)
TRAINED = made_by(rules.train, seed=PARAMS.seeds).when(is_trained).over(runs_after)
FITTED = (PROBES + made_by(rules.scorer).when(lambda w: spec(w).has_scorer)).over(runs_within)
MODELS = TRAINED + FITTED + TUNING + PREDICTIONS


rule evaluate:
    """Compute every measure, its intervals, and the verdicts."""
    input:
        predictions=PREDICTIONS,
        manifest=made_by(rules.manifest),
        masks=LESIONS,
        tuning=TUNING,
    output:
        stored("evaluate/{study}", *RESULT_FILES),
    log:
        "logs/evaluate/{study}-{key}.log",
    resources:
        mem_mb=1000,
        runtime=30,
    params:
        methods=recorded_specs,
        candidates=CANDIDATES,
        budget=PARAMS.budget,
    message:
        "Computing measures, intervals and verdicts"
    shell:
        STEP


rule provenance:
    """Record what the results were made from."""
    input:
        evaluation=made_by(rules.evaluate),
        fetched=FETCHED,
        backbone=made_by(rules.backbone),
        manifest=made_by(rules.manifest),
        masks=made_by(rules.masks).when(has_masks),
        tuning=TUNING,
        predictions=PREDICTIONS,
        models=MODELS,
    output:
        stored("provenance/{study}", "provenance.json"),
    log:
        "logs/provenance/{study}-{key}.log",
    localrule: True
    resources:
        mem_mb=500,
        runtime=5,
    params:
        settings=recorded_settings,
        methods=recorded_specs,
        own_files=lambda w: {name: keyed.own(name).identity for name in own_files(w)},
        code=lambda w: code_behind([keyed.entry("evaluate", {"study": w.study})]),
    message:
        "Recording what the results were made from"
    shell:
        STEP


SAVED = files(
    lambda w: [
        *(made_by(rules.evaluate, name).find(w) for name in REPORTED_TABLES),
        made_by(rules.provenance, "provenance.json").find(w),
        keyed.own(PROJECT / "paper" / PUBLISHED),
        *map(keyed.own, Path("results", w.study).glob(SPEED)),
    ]
)


rule latex:
    """Write the tables, the report and the quoted numbers."""
    input:
        files=SAVED,
    output:
        stored("latex/{study}", "report.tex", "numbers.tex"),
    log:
        "logs/latex/{study}-{key}.log",
    resources:
        mem_mb=500,
        runtime=10,
    message:
        "Writing the tables"
    shell:
        STEP


rule figures:
    """Draw the plots. Which there are depends on the methods."""
    input:
        files=SAVED,
    output:
        stored("figures/{study}", "stamp.json"),
    log:
        "logs/figures/{study}-{key}.log",
    resources:
        mem_mb=500,
        runtime=10,
    message:
        "Drawing the plots"
    shell:
        STEP


rule pictures:
    """Make what shows the images: report.html, and Figures 3 and S2."""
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
        mem_mb=1000,
        runtime=10,
    message:
        "Writing report.html"
    shell:
        STEP


FIRST_HEAD = made_by(
    rules.train, "model.safetensors", protocol=exported_protocol, seed=PARAMS.seeds[0]
)
FIRST_PROBE = made_by(rules.probe, "probe.safetensors", method=classifier, seed=PARAMS.seeds[0])


rule export:
    """Write the first seed's model at `budget`, in the form that `mtb predict` reads."""
    input:
        head=FIRST_HEAD.when(lambda w: spec(w).after),
        probe=FIRST_PROBE.when(lambda w: not spec(w).after),
        scorer=SCORER,
        tuning=TUNED_PRIORS,
        source=files(own_source),
        backbone=content_of(rules.backbone),
        summary=content_of(rules.manifest, "summary.json"),
    output:
        stored("export/{study}-{method}", "model.json", "model.safetensors"),
    log:
        "logs/export/{study}-{method}-{key}.log",
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        card=card,
        priors=lambda w: spec(w).priors,
        variant=exported_variant,
    message:
        "Exporting {wildcards.method}"
    shell:
        STEP
