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
    """Write the tables and quoted numbers."""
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


rule examples:
    """Draw Figure 3, which shows images."""
    input:
        graph.needs("examples"),
    output:
        touch(marker("examples")),
    log:
        "logs/examples/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        STEP


rule regions:
    """Draw the merged regions, which show images."""
    input:
        graph.needs("regions"),
    output:
        touch(marker("regions")),
    log:
        "logs/regions/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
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
