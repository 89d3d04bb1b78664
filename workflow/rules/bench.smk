# Timings, and the scores of each exported model in each runtime. `all` needs none of these.

CONVERTED = made_by("convert").when(lambda w: w.runtime != "torch")
DEPLOYED = (CONVERTED | made_by("score", part=["val", "test"])).over(deployments)
TIME_METHODS = f"{ON_CARD}{PYTHON}.bench $at"
TIME_MODELS = f"{PYTHON}.frontier $at {{input.deployed:q}}"
TIMING = (
    lambda *steps: f"(at=$(dirname {{input.results}}); {' && '.join(steps)} && {PYTHON}.saved $at) {LOGGED}"
)


rule convert:
    """Converting {method} to ONNX ({runtime})."""
    input:
        model=made_by(rules.export),
        backbone=content_of(rules.backbone),
    output:
        stored("convert/{study}-{method}-{runtime}", "stamp.json", size=backbone_bytes),
    log:
        "logs/convert/{study}-{method}-{runtime}-{key}.log",
    resources:
        mem_mb=lambda w: 1500 + 8 * backbone_bytes(w) // 10**6,
        runtime=120,
    params:
        int8=lambda w: w.runtime == "int8",
        method=lambda w: method(w).spec.target,
    shell:
        STEP


rule score:
    """Scoring {method} ({runtime}, {part} images)."""
    input:
        model=made_by(rules.export),
        converted=CONVERTED,
        backbone=content_of(rules.backbone),
        pixels=PIXELS,
        targets=exported(content_of(rules.manifest, "strict{fold}.safetensors")),
    output:
        stored("score/{study}-{method}-{runtime}-{part}", "stamp.json"),
    log:
        "logs/score/{study}-{method}-{runtime}-{part}-{key}.log",
    threads: PARAMS.compute.threads
    resources:
        mem_mb=lambda w: 1500 + 2 * backbone_bytes(w) // 10**6,
        runtime=240,
    params:
        part=lambda w: w.part,
        threads=PARAMS.compute.threads,
        method=lambda w: method(w).spec.target,
    shell:
        STEP


rule bench:
    """Timing the methods and the exported models, with nothing else running."""
    input:
        results=f"results/{PARAMS.study}/provenance.json",
        deployed=DEPLOYED,
    log:
        "logs/bench.log",
    threads: workflow.resource_settings.cores or PARAMS.compute.threads
    resources:
        mem_mb=host_mb(3000),
        runtime=120,
        gpu=GPUS,
        gpu_mb=card_mb(lambda w: sys.maxsize),
    shell:
        TIMING(TIME_METHODS, TIME_MODELS)


rule speed:
    """Timing the methods that save the backbone's work, with nothing else running."""
    input:
        results=timed_anew("speed.csv"),
    output:
        update("results/{study}/speed.csv"),
    log:
        "logs/bench/{study}.log",
    threads: workflow.resource_settings.cores or PARAMS.compute.threads
    resources:
        mem_mb=host_mb(3000),
        runtime=120,
        gpu=GPUS,
        gpu_mb=card_mb(lambda w: sys.maxsize),
    shell:
        TIMING(TIME_METHODS) + " && test -e {output:q}"


rule frontier:
    """Timing the exported models on the CPU, with nothing else running."""
    input:
        results=timed_anew("frontier.csv"),
        deployed=DEPLOYED,
    output:
        update("results/{study}/frontier.csv"),
        update("results/{study}/frontier_leads.csv"),
    log:
        "logs/frontier/{study}.log",
    threads: workflow.resource_settings.cores or PARAMS.compute.threads
    resources:
        mem_mb=3000,
        runtime=120,
    shell:
        TIMING(TIME_MODELS)
