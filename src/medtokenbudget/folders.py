"""A parameter that takes a folder, or a file that stands for the folder that it lies in."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

# Rules name files, and many steps read those beside them too.
Folder = Annotated[Path, AfterValidator(lambda path: path if path.is_dir() else path.parent)]
