# Timings, and the scores of each exported model in each runtime.

from medtokenbudget.result_files import RUNTIMES, TIMINGS

# A job on a cluster makes its key from the content of its inputs, and cannot do that of a folder.
WITH_FOLDERS = not workspace.IS_JOB
TIMED = "speed", "frontier"
FRONTIER_TABLES = [f"work/{{study}}/frontier/{name}" for name in TIMINGS[1:]]


@plain_errors()
def deployments(w):
    deployed = study(w).deployed(summary(w))
    return [Job(study=w.study, method=name, runtime=runtime) for name, runtime in deployed]


def scores(w):
    """Of each deployment: on the validation and the test images, and on each external set."""
    sets = [("val", ""), *(("test", name) for name in ["", *study(w).external])]
    jobs = [Job(job, part=part, external=name) for job in deployments(w) for part, name in sets]
    return [path for job in jobs for path in output_of(rules.score, job)]


@frozen
def targets():
    return [*map(str, workflow.dag_settings.targets)]


def asked_for(w):
    """The timings that the command line names: both by `bench`, or one by its file."""
    files = [Path(name).stem for name in targets() if Path(name).parent.name == w.study]
    kinds = {name.partition("_")[0] for name in files} & {*TIMED}
    return {*TIMED} if "bench" in targets() else kinds


def speed(w):
    """Only the methods that save the backbone's work have one."""
    saves_work = any(not method(job).spec.after for job in tests(w))
    return output_of(rules.speed, w) if saves_work else []


def timings(w):
    """The frontier quotes the speed."""
    kinds = asked_for(w) | study(w).timed
    frontier = expand(FRONTIER_TABLES, study=w.study) if "frontier" in kinds else []
    return speed(w) + frontier if kinds else []


def mistakes(w):
    return [f"work/{w.study}/frontier/mistakes.json"] if timings(w)[1:] else []


def their_backbones(w):
    """One for each of `exports`."""
    return [weights(Job(study=w.study, method=Path(folder).name)) for folder in exports(w)]


def anew(w):
    """Whoever asks for a timing wants it measured now. Otherwise it lasts as long as its models."""
    return ALWAYS if asked_for(w) else ancient(ALWAYS)


rule convert:
    """For a model that ONNX cannot hold, the file is empty."""
    input:
        model=rules.export.output.folder,
        backbone=weights,
    output:
        multiext("work/{study}/convert/{method}-{runtime}/", "model.onnx", RECEIPT),
    log:
        "logs/convert/{study}-{method}-{runtime}.log",
    cache: WITH_FOLDERS
    resources:
        mem_mb=lambda w: 1500 + 8 * summary(w)["bytes"] // 10**6,
        runtime=120,
    params:
        code=method_code("convert"),
        settings=lambda w: dict(int8=w.runtime == "int8"),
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
        targets=lambda w: tested_on(Job(w.items(), **method(w).exported)),
    output:
        multiext(
            "work/{study}/score/{method}-{runtime}-{part}{external}/", "probabilities.npy", RECEIPT
        ),
    log:
        "logs/score/{study}-{method}-{runtime}-{part}{external}.log",
    cache: WITH_FOLDERS
    threads: THREADS
    resources:
        mem_mb=lambda w: 1500 + 2 * summary(w)["bytes"] // 10**6,
        runtime=240,
    params:
        code=method_code("score"),
        settings=lambda w: dict(part=w.part, threads=THREADS),
    script:
        "../scripts/step.py"


rule calibrate:
    """The exported model again, with a temperature and any threshold in its card."""
    input:
        model=rules.export.output.folder,
        scores=lambda w: output_of(rules.score, w, runtime=[*RUNTIMES], part="val", external=""),
        manifest=rules.manifest.output.folder,
    output:
        folder=directory("work/{study}/calibrate/{method}"),
    log:
        "logs/calibrate/{study}-{method}.log",
    params:
        code=code("calibrate"),
        settings=lambda w: dict(point=study(w).record["study"]["operating_point"]),
    script:
        "../scripts/step.py"


rule speed:
    """It takes every core, so that nothing else runs."""
    input:
        anew,
        provenance=rules.provenance.output[0],
        evaluation=rules.evaluate.output.folder,
        backbone=weights,
        models=exports,
        backbones=their_backbones,
    output:
        multiext("work/{study}/speed/", "speed.csv", RECEIPT),
    log:
        "logs/speed/{study}.log",
    threads: workflow.cores
    resources:
        **on_device(mem_mb=3000, minutes=(120, 120), gpu_mb=10**9),
    params:
        code=code("speed"),
    script:
        "../scripts/step.py"


rule frontier:
    """It takes every core too."""
    input:
        anew,
        provenance=rules.provenance.output[0],
        manifest=rules.manifest.output.folder,
        backbone=weights,
        models=exports,
        backbones=their_backbones,
        converted=lambda w: [path for job in deployments(w) for path in converted(job)],
        scores=scores,
        masks=lambda w: one(lesions(w)),
        speed=lambda w: one(speed(w)),
    output:
        multiext("work/{study}/frontier/", *TIMINGS[1:], "mistakes.json", RECEIPT),
    log:
        "logs/frontier/{study}.log",
    threads: workflow.cores
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        code=code("frontier"),
        settings=lambda w: dict(deployed=study(w).deployed(summary(w))),
    script:
        "../scripts/step.py"
