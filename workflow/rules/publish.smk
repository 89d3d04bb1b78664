# From the store to results/ and paper/generated/, and the targets that start from there.

EXPORTS = made_by("export").when(lambda w: method(w).spec.exported)
EVERYTHING = DATA | MODELS | EXPORTS.over(runs_after) | EXPORTS.over(runs_within)
for name in ("evaluate", "probabilities", "provenance", "latex", "figures", "pictures"):
    EVERYTHING |= made_by(name)
keyed.plan_study = EVERYTHING.find
REDRAW = f"{PYTHON}.saved {{input:q}} && {PYTHON}.writing"


rule publish:
    """Publishing to results/{study}."""
    input:
        running.to_publish(EVERYTHING, "report"),
    output:
        [update(f"results/{{study}}/{name}") for name in ("provenance.json", *RESULT_FILES)],
        update("results/{study}/report.html"),
        update("paper/generated/{study}/report.tex"),
        update("paper/generated/{study}/numbers.tex"),
    log:
        "logs/publish/{study}.log",
    localrule: True
    shell:
        f"{PYTHON}.publishing {{wildcards.study}} data,models,report {{input:q}} {LOGGED}"


rule published_file:
    """Looking for {name}. Which tables, figures and models there are depends on the study."""
    input:
        ancient("results/{study}/provenance.json"),
    output:
        update(
            "{root,results|paper/generated}/{study}/{name,(table|figure|models/.+/|artifacts/).+}"
        ),
    log:
        "logs/{root}/{study}/{name}.log",
    localrule: True
    shell:
        "test -e {output:q} || (echo Error: the study makes no {output:q}. | tee {log:q}; false)"


for stage, artifacts in {"data": DATA, "models": MODELS}.items():

    rule:
        """Publishing this stage's artifacts."""
        name:
            stage
        input:
            running.to_publish(artifacts, stage),
        log:
            f"logs/{stage}.log",
        localrule: True
        params:
            stage=stage,
        shell:
            f"{PYTHON}.publishing {PARAMS.study} {{params.stage}} {{input:q}} {LOGGED}"


rule tables:
    """Regenerating tables, plots and prose from the saved results alone."""
    input:
        running.saved,
    log:
        "logs/tables.log",
    localrule: True
    shell:
        f"({REDRAW}) {LOGGED}"


rule paper:
    """Regenerating everything from the saved results, and compiling the paper."""
    input:
        running.for_paper,
    output:
        update("paper/paper.pdf"),
    log:
        "logs/paper.log",
    localrule: True
    shell:
        f"({REDRAW} && {PYTHON}.typesetting) {LOGGED}"


rule pdf:
    """Compiling paper/main.tex for the study."""
    input:
        f"paper/generated/{PARAMS.study}/report.tex",
    log:
        "logs/pdf.log",
    localrule: True
    shell:
        f"{PYTHON}.typesetting {PARAMS.study} {LOGGED}"


rule reclaim:
    """Freeing the store of features, which can be extracted again."""
    log:
        "logs/reclaim.log",
    localrule: True
    run:
        running.reclaim()
