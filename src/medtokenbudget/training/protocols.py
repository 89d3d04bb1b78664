"""How each protocol trains each method."""

from medtokenbudget.config import Params
from medtokenbudget.methods.budgets import half_cosine
from medtokenbudget.methods.spec import Spec
from medtokenbudget.training.schedules import Schedule

PAPER_VALIDATION_BUDGET = 0.5


def schedule_for(protocol: str, method: Spec, params: Params) -> Schedule:
    study = params.studies[params.study]
    epochs = study.epochs
    if protocol == "paper" and not method.is_lats:
        sweep = (tuple(params.budgets),) * epochs.baselines
        return Schedule(sweep, cosine_decay=False, validation_budget=min(params.budgets))

    first = params.lats.first_budget
    last = params.lats.last_budget if method.curriculum else first
    falling = params.lats.curriculum_share * epochs.lats
    # Rounded, so that the last digits of a cosine, which vary by platform, stay out of the key.
    budgets = tuple(
        (round(last + (first - last) * half_cosine(epoch / falling), 9),)
        for epoch in range(epochs.lats)
    )
    if protocol == "strict":
        return Schedule(
            budgets,
            cosine_decay=True,
            validation_budget=study.claim_budget,  # changing `budget` must retrain nothing
            by_log_loss=study.checkpoint == "log_loss",
            min_steps=study.min_steps,
            class_weighting=study.class_weighting,
        )
    return Schedule(
        budgets,
        cosine_decay=True,
        validation_budget=PAPER_VALIDATION_BUDGET,
        validate_every=2,
        min_gain=0.2,
        patience=12,
    )
