rule download:
    """Fetch an official file and check it."""
    input:
        graph.needs("download"),
    output:
        touch(marker("download")),
    log:
        "logs/download/{job}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
        runtime=480,
        gpu=0,
    shell:
        STEP


rule unpack:
    """Turn a MedMNIST npz into a zip of images."""
    input:
        graph.needs("unpack"),
    output:
        touch(marker("unpack")),
    log:
        "logs/unpack/{job}.log",
    threads: 1
    resources:
        mem_mb=500,
        runtime=120,
        gpu=0,
    shell:
        STEP


rule synthesize:
    """Generate the demo's images."""
    input:
        graph.needs("synthesize"),
    output:
        touch(marker("synthesize")),
    log:
        "logs/synthesize/{job}.log",
    threads: 1
    resources:
        mem_mb=500,
        runtime=15,
        gpu=0,
    shell:
        STEP


rule backbone:
    """Fetch the pretrained weights."""
    input:
        graph.needs("backbone"),
    output:
        touch(marker("backbone")),
    log:
        "logs/backbone/{job}.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
        gpu=0,
    shell:
        STEP


checkpoint manifest:
    """Join and split the data. The rest of the study is planned from this."""
    input:
        graph.needs("manifest"),
    output:
        touch(marker("manifest")),
    log:
        "logs/manifest/{job}.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=60,
        gpu=0,
    shell:
        STEP
