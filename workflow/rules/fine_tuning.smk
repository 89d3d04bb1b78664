# The candidates of `fine_tuning` that have steps. The others stay frozen, and follow probes.smk.

from medtokenbudget.hardware.footprint import fine_tuning_mb


def pixels(w):
    external = w.get("external", "")
    numbers = shards(w, f"all{external}")
    return output_of(rules.resize, w, pixels=method(w).image_size, shard=numbers, external=external)


def fine_tuned(w):
    """Each seed's model."""
    return output_of(rules.fine_tune, w, seed=study(w).seeds) if method(w).fine_tuned else []


def candidate_settings(w):
    return dict(
        method=method(w).spec.target,
        options=method(w).options,
        priors=method(w).spec.priors,
        keep=method(w).candidate.keep,
        blocks=method(w).blocks,
        compute=study(w).compute,
    )


def card_mb_of_fine_tuning(w):
    candidate, shape = method(w).candidate, summary(w)
    share = candidate.keep if method(w).spec.stage == "before" else 1
    tokens = round(candidate.batch_size * shape["side"] ** 2 * share)
    blocks = candidate.blocks or shape["depth"]
    return GPUS and fine_tuning_mb(weight_bytes(w), tokens, shape["width"], blocks)


rule resize:
    input:
        listing=listed("all{external}-{shard}.json"),
    output:
        multiext("work/{study}/resize/{pixels}-{shard}{external}/", "pixels.npy", RECEIPT),
    log:
        "logs/resize/{study}-{pixels}-{shard}{external}.log",
    cache: True
    resources:
        mem_mb=lambda w: 500 + 2 * study(w).given.shard_size * 3 * int(w.pixels) ** 2 // 10**6,
        runtime=120,
    params:
        code=code("resize"),
        settings=lambda w: dict(size=int(w.pixels)),
    message:
        "Resizing the images"
    script:
        "../scripts/step.py"


rule fine_tune:
    """One candidate with one seed. A killed job resumes from its last saved step."""
    input:
        lambda w: receipts(pixels(w)),
        pixels=pixels,
        targets=listed("strict{fold}.safetensors"),
        backbone=weights,
        scorer=lambda w: one(scorer(w)),
        tuning=lambda w: one(tuning(w)),
    output:
        multiext(
            "work/{study}/fine_tune/{method}-{seed}{fold}/",
            "model.safetensors",
            "history.json",
            RECEIPT,
        ),
    log:
        "logs/fine_tune/{study}-{method}-{seed}{fold}.log",
    cache: True
    threads: THREADS
    resources:
        mem_mb=3000 + CUDA_MB,
        runtime=120 if GPUS else 1440,
        gpu=GPUS,
        gpu_mb=card_mb_of_fine_tuning,
    params:
        code=method_code("fine_tune"),
        settings=lambda w: dict(
            candidate_settings(w),
            steps=method(w).candidate.steps,
            batch_size=method(w).candidate.batch_size,
            lr=method(w).candidate.lr,
            any_orientation=method(w).candidate.any_orientation,
            class_weighting=study(w).given.class_weighting,
            seed=seed(w),
        ),
    message:
        "Fine-tuning {wildcards.method}"
    script:
        "../scripts/step.py"


rule infer:
    input:
        lambda w: receipts(pixels(w)),
        pixels=pixels,
        models=fine_tuned,
        targets=tested_on,
        backbone=weights,
        tuning=lambda w: one(tuning(w)),
    output:
        multiext("work/{study}/infer/{method}{fold}{external}/", *PREDICTED),
    log:
        "logs/infer/{study}-{method}{fold}{external}.log",
    cache: True
    threads: THREADS
    resources:
        mem_mb=2000 + CUDA_MB,
        runtime=20 if GPUS else 240,
        gpu=GPUS,
        gpu_mb=card_mb_of_pass,
    params:
        code=method_code("infer"),
        settings=lambda w: candidate_settings(w) | run_of(w),
    message:
        "Predicting with {wildcards.method}"
    script:
        "../scripts/step.py"
