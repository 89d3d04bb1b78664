"""Compiling the paper, or a study's report, with pdflatex."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.report.latex import escape
from medtokenbudget.result_files import PROVENANCE

FOLDER, BUILD = Path("paper"), Path("paper/build")
_NO_DATE = {"SOURCE_DATE_EPOCH": "0"}  # or no two builds would have the same bytes
_LACKING = re.compile(r"Unicode character|unavailable in encoding")


def compile_report(study: str) -> Path:
    try:
        for _ in range(2):  # the second pass fills in the contents
            _pdflatex(study, rf"\def\folder{{generated/{study}}}\input{{\folder/main}}")
    except UserError as error:
        if _LACKING.search(str(error)) and (names := _unset_names(study, str(error))):
            raise UserError(
                f"pdflatex has no letters for these names: {', '.join(names)}. Rename them, or "
                f"print results/{study}/report.html from a browser, which shows any script."
            ) from None
        raise
    return BUILD / f"{study}.pdf"


def compile_paper() -> Path:
    if not (FOLDER / "paper.tex").exists():
        raise UserError("The paper is built in the project's checkout. For a study, use `pdf`.")
    job = "_paper"  # no study can have this name
    _pdflatex(job, "paper.tex")
    _run("bibtex", f"build/{job}")
    for _ in range(2):  # one pass sets the references, and one their numbers in the text
        _pdflatex(job, "paper.tex")
    return Path(shutil.copy(BUILD / f"{job}.pdf", FOLDER / "paper.pdf"))


def _unset_names(study: str, errors: str) -> list[str]:
    """TeX names a letter that it does not know, but not one that only its fonts lack."""
    record = read_provenance(Path("results", study, PROVENANCE))
    external = (name for test_set in record["external"].values() for name in test_set["classes"])
    names = dict.fromkeys([record["study"]["title"], *record["classes"], *external])
    suspects = [name for name in names if not escape(name).isascii()]
    if "unavailable in encoding" in errors:
        return suspects
    return [name for name in suspects if any(f"U+{ord(c):04X}" in errors for c in escape(name))]


def _pdflatex(job: str, source: str) -> None:
    BUILD.mkdir(exist_ok=True)
    options = "-interaction=nonstopmode", "-output-directory=build", f"-jobname={job}"
    try:
        _run("pdflatex", *options, source)
    except UserError:
        # TeX goes on after an error. Its PDF has gaps, and its notes would spoil the next pass.
        for ending in ("pdf", "aux", "toc"):
            (BUILD / f"{job}.{ending}").unlink(missing_ok=True)
        raise


def _run(program: str, *arguments: str) -> None:
    if not shutil.which(program):
        raise UserError(
            f"{program} is not installed. On Debian or Ubuntu, install texlive-latex-base and "
            "texlive-latex-recommended."
        )
    done = subprocess.run(
        [program, *arguments], cwd=FOLDER, env=os.environ | _NO_DATE, capture_output=True
    )
    if done.returncode:
        errors = re.findall(r"^! .*", done.stdout.decode(errors="replace"), re.MULTILINE)
        lines = [f"{program} failed. Its log is in {BUILD}.", *dict.fromkeys(errors)]
        raise UserError("\n".join(lines))
