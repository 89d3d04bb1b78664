"""Compile the paper: `python -m medtokenbudget.report.pdf PAPER_FOLDER STUDY LOG`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors


@plain_errors()
def main(paper: str, study: str, log: str) -> None:
    if not shutil.which("pdflatex"):
        raise UserError(
            "pdflatex is not installed. On Debian or Ubuntu, install texlive-latex-base and "
            "texlive-latex-recommended."
        )
    Path(paper, "build").mkdir(exist_ok=True)
    options = ["-halt-on-error", "-interaction=batchmode", "-output-directory=build"]
    command = ["pdflatex", *options, f"-jobname={study}", rf"\def\study{{{study}}}\input{{main}}"]
    undated = os.environ | {"SOURCE_DATE_EPOCH": "0"}
    for _ in range(2):  # the second pass fills in references
        failed = subprocess.run(command, cwd=paper, env=undated, capture_output=True).returncode
        shutil.copyfile(Path(paper, "build", f"{study}.log"), log)
        if failed:
            raise UserError(f"pdflatex failed; see {log}.")
    print(f"Wrote {Path(paper, 'build', study)}.pdf")


if __name__ == "__main__":
    main(*sys.argv[1:])
