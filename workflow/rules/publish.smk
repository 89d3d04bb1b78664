# From work/ to results/ and paper/generated/, and the targets that start from there.

from medtokenbudget.pipeline.publishing import retired_tables

CHOSEN = expand("results/{study}/provenance.json", study=PARAMS.chosen)
retired = frozen(retired_tables)


@plain_errors()
def announced(w):
    """No files: it says what the study will fetch and take, before anything starts."""
    retired(w.study)  # before Snakemake clears the file that lists them
    notices.announce(settings, w.study, PARAMS.study, workflow.cores)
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
        files=reported,
        manifest=rules.manifest.output.folder,
        backbone=rules.backbone.output.folder,
        archived=archived,
        exports=exports,
        rendered=rules.render.output.folder,
    output:
        multiext("results/{study}/", "provenance.json", *RESULT_FILES, "report.html"),
    log:
        "logs/publish/{study}.log",
    localrule: True
    params:
        code=code("publish"),
        settings=lambda w: dict(
            study=w.study, has_paper=bool(PARAMS.paper), retired=retired(w.study)
        ),
    script:
        "../scripts/step.py"


rule published_file:
    """Which tables, figures and models there are depends on the study."""
    input:
        "results/{study}/provenance.json",
    output:
        update(
            "{root,results|paper/generated}/{study}/"
            "{name,(table|figure|models/.+/|artifacts/).+|(report|numbers).tex}"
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


use rule pdf as bench with:
    input:
        CHOSEN,
        timings=lambda w: [
            p for n in PARAMS.chosen for p in timings(Job(study=n), "speed", "frontier")
        ],
    log:
        "logs/bench.log",
    params:
        code=code("bench"),


use rule bench as timing with:
    input:
        "results/{study}/provenance.json",
        timings=lambda w: timings(w, w.timed),
    output:
        update("results/{study}/{timed,speed|frontier}{leads,(_leads)?}.csv"),
    log:
        "logs/bench/{study}-{timed}{leads}.log",
    threads: workflow.cores


use rule tables as reclaim with:
    log:
        "logs/reclaim.log",
    params:
        code=code("reclaim"),
        settings={},
