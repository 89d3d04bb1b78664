rule extract:
    """Run the frozen backbone over one shard of images."""
    input:
        graph.needs("extract"),
    output:
        touch(marker("extract")),
    log:
        "logs/extract/{job}.log",
    threads: graph.params.compute.threads
    resources:
        mem_mb=2000,
        runtime=120,
        gpu=graph.gpus,
    shell:
        STEP


rule masks:
    """Reduce the masks to the patch grid."""
    input:
        graph.needs("masks"),
    output:
        touch(marker("masks")),
    log:
        "logs/masks/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
        gpu=0,
    shell:
        STEP
