# From work/ to results/ and paper/generated/, and the targets that start from there.

CHOSEN = expand("results/{study}/provenance.json", study=PARAMS.chosen)


@plain_errors()
def announced(w):
    """No files: it says what the study will fetch and take, before anything starts."""
    notices.announce(settings, w.study, PARAMS.study)
    notices.check_operating_point(study(w), summary(w))
    notices.require_features(study(w), summary(w))
    return []


rule begin:
    """Until a checkpoint has run, Snakemake overlooks new inputs of the jobs that wait for it."""
    input:
        ALWAYS,
    output:
        touch("work/{study}/begun"),
    localrule: True


rule publish:
    """It always runs, since git or DVC may have put other results there.

    It asks for all that is not reclaimed, so that a missing file hides nothing that is stale.
    """
    input:
        rules.begin.output,
        announced,
        lambda w: receipts(for_tests(passes)(w)),
        evaluation=rules.evaluate.output.folder,
        files=reported,
        manifest=rules.manifest.output.folder,
        backbone=rules.backbone.output.folder,
        archived=archived,
        exports=exports,
        rendered=rules.render.output.folder,
    output:
        update("results/{study}/provenance.json"),  # it lists the tables to replace
        "results/{study}/report.html",
    log:
        "logs/publish/{study}.log",
    localrule: True
    params:
        code=code("publish"),
        settings=lambda w: dict(study=w.study, has_paper=bool(PARAMS.paper)),
    script:
        "../scripts/step.py"


rule published_file:
    """Which tables, figures and models there are depends on the study."""
    input:
        "results/{study}/provenance.json",
    output:
        update(
            "{root,results|paper/generated}/{study}/"
            r"{name,(table|figure|models/.+/|artifacts/).+|\w+\.(tex|csv|safetensors.xz)|metrics.json}"
        ),
    log:
        "logs/{root}/{study}/{name}.log",
    localrule: True
    shell:
        "test -e {output:q} || (echo Error: the study makes no {output:q}. | tee {log:q}; false)"


rule data:
    """Run only as far as the manifest and the masks."""
    input:
        expand(rules.manifest.output.folder, study=PARAMS.chosen),
        lambda w: [path for name in PARAMS.chosen for path in lesions(Job(study=name))],


rule tables:
    """Regenerate tables, plots and prose from results/ alone."""
    log:
        "logs/tables.log",
    localrule: True
    params:
        code=code("tables"),
        settings=dict(paper=PARAMS.paper),
    script:
        "../scripts/step.py"


use rule tables as paper with:
    params:
        settings=dict(paper=PARAMS.paper, typeset=True),


use rule paper as paper_from_data with:
    input:
        CHOSEN,
    output:
        touch("work/paper/typeset"),


rule pdf:
    """Run the study, and compile its report."""
    input:
        studies=CHOSEN,
    log:
        "logs/pdf.log",
    localrule: True
    params:
        code=code("pdf"),
    script:
        "../scripts/step.py"


use rule pdf as models with:
    log:
        "logs/models.log",
    params:
        code=code("models"),
        settings=dict(paper=PARAMS.runs_paper),


rule bench:
    """Run the study, with its timings measured now. bench.smk looks for this target."""
    input:
        CHOSEN,


use rule tables as reclaim with:
    log:
        "logs/reclaim.log",
    params:
        code=code("reclaim"),
        settings={},
