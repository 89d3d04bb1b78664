# Timings, and the scores of each exported model in each runtime. `all` needs only what is `timed`.


@plain_errors()
def deployments(w):
    """Each model on the frontier, in each runtime."""
    if summary(w)["reported_split"].get("strict") != "test":
        raise UserError("Models are timed and scored under `strict`, and need test images.")
    ran = {run.method for run in runs(w)}
    names = [name for name in study(w).given.frontier or study(w).given.deployable if name in ran]
    if not names:
        raise UserError("There is nothing to time: the study exports no model for its frontier.")
    jobs = product(names, ("torch", "onnx", "int8"))
    return [Job(study=w.study, method=name, runtime=runtime) for name, runtime in jobs]


def for_deployments(rule, **ranges):
    return lambda w: [path for job in deployments(w) for path in output_of(rule, job, **ranges)]


def timings(w, *kinds):
    """Only the methods that save the backbone's work have a speed."""
    speed = output_of(rules.speed, w) if "speed" in kinds and runs_within(w) else []
    return speed + (expand(rules.frontier.output[:2], study=w.study) if "frontier" in kinds else [])


def anew(kind):
    """Whoever asks for a timing wants it measured now. A study keeps those under `timed`."""
    return lambda w: [] if kind in study(w).given.timed else [ALWAYS]


rule convert:
    """For a model that ONNX cannot hold, the file is empty."""
    input:
        model=rules.export.output.folder,
        backbone=weights,
    output:
        multiext("work/{study}/convert/{method}-{runtime}/", "model.onnx", RECEIPT),
    log:
        "logs/convert/{study}-{method}-{runtime}.log",
    cache: True
    resources:
        mem_mb=lambda w: 1500 + 8 * weight_bytes(w) // 10**6,
        runtime=120,
    params:
        code=method_code("convert"),
        settings=lambda w: dict(int8=w.runtime == "int8"),
    message:
        "Converting {wildcards.method} to ONNX"
    script:
        "../scripts/step.py"


def converted(w):
    return [] if w.runtime == "torch" else output_of(rules.convert, w)


rule score:
    input:
        lambda w: receipts(pixels(w)),
        pixels=pixels,
        model=rules.export.output.folder,
        converted=lambda w: one(converted(w)),
        backbone=weights,
        targets=lambda w: prepared(w, f"manifest/strict{method(w).exported['fold']}.safetensors"),
    output:
        multiext("work/{study}/score/{method}-{runtime}-{part}/", "probabilities.npy", RECEIPT),
    log:
        "logs/score/{study}-{method}-{runtime}-{part}.log",
    cache: True
    threads: THREADS
    resources:
        mem_mb=lambda w: 1500 + 2 * weight_bytes(w) // 10**6,
        runtime=240,
    params:
        code=method_code("score"),
        settings=lambda w: dict(part=w.part, threads=THREADS),
    message:
        "Scoring {wildcards.method}"
    script:
        "../scripts/step.py"


rule speed:
    """It takes every core, so that nothing else runs."""
    input:
        anew("speed"),
        provenance=rules.provenance.output[0],
        evaluation=rules.evaluate.output[0],
        backbone=weights,
        models=exports,
    output:
        multiext("work/{study}/speed/", "speed.csv", RECEIPT),
    log:
        "logs/speed/{study}.log",
    threads: workflow.cores
    resources:
        mem_mb=3000 + CUDA_MB,
        runtime=120,
        gpu=GPUS,
        gpu_mb=10**9 * GPUS,  # the whole card
    params:
        code=code("speed"),
    message:
        "Timing the methods that save the backbone's work"
    script:
        "../scripts/step.py"


rule frontier:
    """It takes every core too."""
    input:
        anew("frontier"),
        provenance=rules.provenance.output[0],
        manifest=rules.manifest.output.folder,
        backbone=weights,
        models=exports,
        converted=lambda w: [path for job in deployments(w) for path in converted(job)],
        val=for_deployments(rules.score, part="val"),
        test=for_deployments(rules.score, part="test"),
    output:
        multiext("work/{study}/frontier/", "frontier.csv", "frontier_leads.csv", RECEIPT),
    log:
        "logs/frontier/{study}.log",
    threads: workflow.cores
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        code=code("frontier"),
        settings=lambda w: dict(deployed=[(job.method, job.runtime) for job in deployments(w)]),
    message:
        "Timing the exported models on the CPU"
    script:
        "../scripts/step.py"
