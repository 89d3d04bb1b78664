rule train:
    """Train one learned method with one seed."""
    input:
        graph.needs("train"),
    output:
        touch(marker("train")),
    log:
        "logs/train/{job}.log",
    threads: graph.params.compute.threads
    resources:
        mem_mb=1500,
        runtime=720,
        gpu=graph.gpus,
    shell:
        STEP


rule train_heads:
    """Train one seed's heads for all the methods that learn nothing else."""
    input:
        graph.needs("train_heads"),
    output:
        touch(marker("train_heads")),
    log:
        "logs/train_heads/{job}.log",
    threads: graph.params.compute.threads
    resources:
        mem_mb=1500,
        runtime=240,
        gpu=graph.gpus,
    shell:
        STEP


rule predict:
    """Keep every method's per-image probabilities, for one seed."""
    input:
        graph.needs("predict"),
    output:
        touch(marker("predict")),
    log:
        "logs/predict/{job}.log",
    threads: graph.params.compute.threads
    resources:
        mem_mb=1500,
        runtime=120,
        gpu=graph.gpus,
    shell:
        STEP
