# The candidates of `fine_tuning` that have steps. The others stay frozen, and follow probes.smk.


def pixels(w):
    external = w.get("external", "")
    numbers = shards(w, f"all{external}")
    return output_of(rules.resize, w, pixels=method(w).image_size, shard=numbers, external=external)


def fine_tuned(w):
    """Each seed's model."""
    return output_of(rules.fine_tune, w, seed=study(w).seeds) if method(w).fine_tuned else []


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
    script:
        "../scripts/step.py"


rule fine_tune:
    """One candidate with one seed. A killed job resumes from its last saved step."""
    input:
        lambda w: receipts(pixels(w)),
        pixels=pixels,
        targets=listed("strict{fold}.safetensors"),
        backbone=weights,
        lesions=lambda w: one(lesions(w)) if method(w).masks else [],
        scorer=lambda w: one(scorer(w)),
        tuning=lambda w: one(tuning(w)),
    output:
        multiext("work/{study}/fine_tune/{method}-{seed}{fold}/", *TRAINED),
    log:
        "logs/fine_tune/{study}-{method}-{seed}{fold}.log",
    cache: True
    threads: THREADS
    resources:
        **on_device(
            mem_mb=3000, minutes=(1440, 120), gpu_mb=lambda w: method(w).fine_tuning_mb(summary(w))
        ),
    params:
        code=method_code("fine_tune"),
        settings=lambda w: dict(
            method(w).tuned_model,
            **method(w).candidate.model_dump(
                include={"steps", "batch_size", "lr", "any_orientation"}
            ),
            class_weighting=study(w).given.class_weighting,
            seed=seed(w),
        ),
    script:
        "../scripts/step.py"
