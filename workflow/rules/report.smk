rule evaluate:
    """Compute metrics, and statistics over seeds."""
    input:
        graph.needs("evaluate"),
    output:
        touch(marker("evaluate")),
    log:
        "logs/evaluate/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
        gpu=0,
    shell:
        STEP


rule provenance:
    """Record what the results were made from."""
    input:
        graph.needs("provenance"),
    output:
        touch(marker("provenance")),
    log:
        "logs/provenance/{job}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
        gpu=0,
    shell:
        STEP


rule latex:
    """Write the tables, the report and the quoted numbers."""
    input:
        graph.needs("latex"),
    output:
        touch(marker("latex")),
    log:
        "logs/latex/{job}.log",
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
        gpu=0,
    shell:
        STEP


rule figures:
    """Draw the plots."""
    input:
        graph.needs("figures"),
    output:
        touch(marker("figures")),
    log:
        "logs/figures/{job}.log",
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
        gpu=0,
    shell:
        STEP


rule pictures:
    """Make what shows the images: Figures 3 and S2, and report.html."""
    input:
        graph.needs("pictures"),
    output:
        touch(marker("pictures")),
    log:
        "logs/pictures/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        STEP


rule export:
    """Write each model in the form that `mtb predict` reads."""
    input:
        graph.needs("export"),
    output:
        touch(marker("export")),
    log:
        "logs/export/{job}.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        STEP


rule publish:
    """Copy from the store to results/ and paper/generated/."""
    input:
        graph.needs("publish"),
    output:
        touch(marker("publish")),
    log:
        "logs/publish/{job}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
        runtime=60,
        gpu=0,
    shell:
        STEP


rule pdf:
    """Compile paper/main.tex for the study. Needs pdflatex."""
    input:
        results,
    log:
        "logs/pdf.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
        gpu=0,
    params:
        study=graph.params.study,
    shell:
        "{sys.executable:q} -P -m medtokenbudget.report.pdf paper {params.study:q} {log:q}"
