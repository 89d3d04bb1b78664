"""The names of a study's folds and external sets, as they end file names."""

EXTERNAL = "external-"  # in results, an external set stands in the place of a protocol


def fold_names(folds: int | None) -> list[str]:
    """A single split has an empty one."""
    return [f"-fold{number}" for number in range(1, folds + 1)] if folds else [""]


def fold_number(name: str) -> int:
    return int(name.removeprefix("-fold") or 1)
