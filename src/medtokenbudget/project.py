"""Where the workflow's own files are: in an installed wheel, or around a checkout's source."""

from pathlib import Path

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
