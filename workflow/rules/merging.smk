rule encode:
    """Run the backbone on one shard of images, while a method cuts its tokens."""
    input:
        graph.needs("encode"),
    output:
        touch(marker("encode")),
    log:
        "logs/encode/{job}.log",
    threads: graph.params.compute.threads
    resources:
        mem_mb=1500,
        runtime=240,
        gpu=graph.gpus,
    shell:
        STEP


rule probe:
    """Fit each seed's linear classifier on the unreduced model, or on a refitted method."""
    input:
        graph.needs("probe"),
    output:
        touch(marker("probe")),
    log:
        "logs/probe/{job}.log",
    threads: 1
    resources:
        mem_mb=2500,
        runtime=60,
        gpu=0,
    shell:
        STEP


rule tune:
    """Choose Spatial-ToMe's priors on validation images."""
    input:
        graph.needs("tune"),
    output:
        touch(marker("tune")),
    log:
        "logs/tune/{job}.log",
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
        gpu=0,
    shell:
        STEP


rule scorer:
    """Teach lats_early's scorer the training masks."""
    input:
        graph.needs("scorer"),
    output:
        touch(marker("scorer")),
    log:
        "logs/scorer/{job}.log",
    threads: 1
    resources:
        mem_mb=3000,
        runtime=30,
        gpu=0,
    shell:
        STEP


rule classify:
    """Keep every method's per-image probabilities and traces."""
    input:
        graph.needs("classify"),
    output:
        touch(marker("classify")),
    log:
        "logs/classify/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=30,
        gpu=0,
    shell:
        STEP


rule bench:
    """Time the methods inside the backbone, once the study has finished and nothing else runs."""
    input:
        results,
    log:
        "logs/bench.log",
    threads: workflow.resource_settings.cores or graph.params.compute.threads
    resources:
        mem_mb=3000,
        runtime=60,
        gpu=graph.gpus,
    params:
        results=f"results/{graph.params.study}",
        store=lambda wildcards: graph.store.root,
    shell:
        "{sys.executable:q} -P -m medtokenbudget.pipeline.bench {params:q} 2>&1 | tee {log:q}"
