# From the store to results/ and paper/generated/, and the targets that start from there.

DATA = FETCHED + made_by(rules.backbone) + made_by(rules.manifest)
DATA += made_by(rules.masks).when(has_masks)
REPORT = made_by(rules.evaluate) + made_by(rules.provenance) + made_by(rules.latex)
REPORT += made_by(rules.figures) + made_by(rules.pictures)
EVERYTHING = DATA + MODELS + REPORT + made_by(rules.export).over(runs_exported)
keyed.plan_study = EVERYTHING.find


rule publish:
    """Copy the study from the store, unless its files are there already."""
    input:
        running.to_publish(EVERYTHING, STAGES),
    output:
        [update(f"results/{{study}}/{name}") for name in RESULT_FILES],
        update("results/{study}/report.html"),
        update("paper/generated/{study}/report.tex"),
        update("paper/generated/{study}/numbers.tex"),
        update("results/{study}/provenance.json"),
    log:
        "logs/publish/{study}.log",
    localrule: True
    params:
        study=lambda w: w.study,
        stages=STAGES,
    message:
        "Publishing to results/{wildcards.study}"
    shell:
        PUBLISH + LOGGED


rule table_or_figure:
    """Publishing writes these too. Which there are depends on the study."""
    input:
        ancient("results/{study}/provenance.json"),
    output:
        update("paper/generated/{study}/{name,(table|figure).+}"),
    log:
        "logs/publish/{study}/{name}.log",
    localrule: True
    shell:
        "test -e {output:q} || (echo Error: the study makes no {output:q}. | tee {log:q}; false)"


use rule table_or_figure as model_or_artifact with:
    output:
        update("results/{study}/{name,(models|artifacts)/.+}"),


rule data:
    """DVC's first stage: downloads, weights, the manifest and masks."""
    input:
        running.to_publish(DATA, ["data"]),
    log:
        "logs/publish/data.log",
    localrule: True
    params:
        study=PARAMS.study,
        stages=["data"],
    message:
        "Publishing the data to results/{params.study}/artifacts"
    shell:
        PUBLISH + LOGGED


use rule data as models with:
    input:
        running.to_publish(MODELS, ["models"]),
    log:
        "logs/publish/models.log",
    params:
        study=PARAMS.study,
        stages=["models"],
    message:
        "Publishing the models to results/{params.study}/artifacts"


rule tables:
    """Regenerate tables and plots from the saved results alone."""
    input:
        saved_results,
    log:
        "logs/tables.log",
    localrule: True
    message:
        "Regenerating tables and plots"
    shell:
        PYTHON + ".pipeline.saved {input:q}" + LOGGED


rule bench:
    """Time the methods that save the backbone's work, with nothing else running."""
    input:
        f"results/{PARAMS.study}/provenance.json",
    log:
        "logs/bench.log",
    threads: workflow.resource_settings.cores or PARAMS.compute.threads
    resources:
        mem_mb=3000,
        runtime=60,
        gpu=GPUS,
    message:
        "Timing the methods"
    shell:
        PYTHON + ".pipeline.bench {input:q}" + LOGGED


use rule bench as speed with:
    input:
        ancient("results/{study}/provenance.json"),
    output:
        update("results/{study}/speed.csv"),
    log:
        "logs/bench/{study}.log",


rule pdf:
    """Compile paper/main.tex for the study. Needs pdflatex."""
    input:
        f"paper/generated/{PARAMS.study}/report.tex",
    log:
        "logs/pdf.log",
    localrule: True
    params:
        study=PARAMS.study,
    message:
        "Compiling the paper"
    shell:
        PYTHON + ".report.pdf paper {params.study:q} {log:q}"


rule reclaim:
    """Free the store of features, which can be extracted again."""
    log:
        "logs/reclaim.log",
    localrule: True
    run:
        with plain_errors():
            print(f"Freed {decimal(store.reclaim())} in {store.root}.")
