"""Finding the workflow's files, in an installed wheel or around a checkout's source."""

from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors

FOLDER_FORMAT = 1
_PACKAGE = Path(__file__).parent
PROJECT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]


@plain_errors()
def snakefile(folder_format: int) -> str:
    """What the Snakefile of a study folder includes."""
    if folder_format > FOLDER_FORMAT:
        raise UserError("This study folder was written by a newer medtokenbudget.")
    return str(PROJECT / "Snakefile")


@plain_errors()
def params_file() -> str:
    """Read first as DVC reads it: Snakemake names no faulty line, and lets a repeated key win."""
    try:
        with Path("params.yaml").open(encoding="utf-8-sig") as file:
            settings = YAML(typ="safe").load(file)
    except UnicodeDecodeError as error:
        raise UserError("params.yaml is not UTF-8 text. Save it as UTF-8.") from error
    except YAMLError as error:
        problem = str(error).partition("\n\n")[0]  # what follows is advice to programmers
        raise UserError(f"params.yaml cannot be read: {problem}") from error
    if not isinstance(settings, dict):
        found = "is empty" if settings is None else "holds no lines of the form `key: value`"
        raise UserError(f"params.yaml {found}. {PROJECT / 'params.yaml'} shows every setting.")
    return file.name
