"""params.yaml and Snakemake's --configfile: checking them as text, and laying one over another."""

import argparse
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, YAMLError

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors

MOST_CHARACTERS = 100_000  # in a file, with its aliases written out


@plain_errors()
def check_command_line() -> None:
    """The profile calls this, because Snakemake reads those files before any Snakefile."""
    from snakemake.utils import update_config  # slow to import, unless Snakemake is running

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", default=[])
    in_turn: dict[str, Any] = {}
    by_snakemake: dict[str, Any] = {}
    for name in parser.parse_known_args()[0].configfile:
        if not Path(name).is_file():
            raise UserError(
                f"--configfile: there is no file {name} in {Path.cwd()}. "
                "Every word after that option is taken for a file, so put targets before it."
            )
        settings = read_settings(name)
        in_turn = override(in_turn, settings)
        update_config(by_snakemake, settings)
        if in_turn != by_snakemake:
            raise UserError(
                f"--configfile: Snakemake would ignore a {{}} in {name}, since an earlier file "
                "fills that mapping. Join the files."
            )


@plain_errors()
def read_settings(name: str) -> dict[str, Any]:
    """As DVC reads it: Snakemake names no faulty line, and lets a repeated key win."""
    try:
        with Path(name).open(encoding="utf-8-sig") as file:
            if len(file.read(MOST_CHARACTERS + 1)) > MOST_CHARACTERS or _expands_too_far(name):
                raise UserError(
                    f"{name} is too long. The limit is {MOST_CHARACTERS:,} characters, "
                    "with its aliases written out."
                )
            file.seek(0)
            settings = YAML(typ="safe").load(file)
    except UnicodeDecodeError as error:
        raise UserError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except (YAMLError, RecursionError) as error:
        problem = str(error).partition("\n\n")[0]  # what follows is advice to programmers
        raise UserError(f"{name} cannot be read: {problem}") from error
    if not isinstance(settings, dict):
        found = "is empty" if settings is None else "holds no lines of the form `key: value`"
        raise UserError(f"{name} {found}.")
    return settings


def _expands_too_far(name: str) -> bool:
    """Aliases of aliases grow without bound. Until it is loaded, each is only a reference."""
    with Path(name).open(encoding="utf-8-sig") as file:
        pending, size = [YAML(typ="safe").compose(file)], 0
    while pending and size <= MOST_CHARACTERS and (node := pending.pop()):
        size += len(node.value)
        if not isinstance(node, ScalarNode):
            pending += chain(*node.value) if isinstance(node, MappingNode) else node.value
    return size > MOST_CHARACTERS


def override(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """As Snakemake merges, but `{}` empties a mapping, and no alias of one changes with it."""
    merged = dict(settings)
    for key, value in changes.items():
        is_nested = value and isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = override(merged[key], value) if is_nested else value
    return merged
