"""Writing the paper's text, and the generated parts of the manual, from the saved results."""

import json
import re
from pathlib import Path

from medtokenbudget.disk import write_atomically
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import PAPER_RECORD, vouch
from medtokenbudget.report.absent import Absent
from medtokenbudget.report.figures.style import nothing_to_show, save
from medtokenbudget.report.prose import HOLDS, PAPER, TEMPLATES, Prose

GENERATED = Path("paper/generated")
HEADLINES = Path("results/paper/metrics.json")  # for DVC, which cannot list a file for each study


def write_headlines(studies: list[str]) -> None:
    files = {name: Path("results", name, HEADLINES.name) for name in studies}
    metrics = {name: json.loads(file.read_bytes()) for name, file in files.items()}
    write_atomically(HEADLINES, json.dumps(metrics, indent=1) + "\n")
    vouch(PAPER_RECORD, [HEADLINES])


def write_prose(studies: list[str]) -> list[str]:
    """Returns a line for each failed finding and missing figure. The texts mark them too."""
    if not TEMPLATES.is_dir():
        return []
    prose = Prose(TEMPLATES, Path("results"), studies)
    texts = prose.render_all()
    paper = texts.pop(PAPER)
    pages = {Path(name): _filled(Path(name), text) for name, text in texts.items()}
    problems = [str(finding) for finding in prose.findings if finding.standing != HOLDS]
    problems += prose.lacking
    for table in re.findall(r"\\original\{.*?\}\{(.*?)\}", paper):
        if not (file := GENERATED / f"{table}.tex").exists():
            problems.append(f"{file}: the results give no such table")

    GENERATED.mkdir(exist_ok=True)
    for name, figure in prose.figures.items():
        if isinstance(figure, Absent):
            problems.append(f"{GENERATED / name}: the results lack what this plot shows")
            figure = nothing_to_show("The results lack what this plot shows.")
        save(figure, GENERATED / name)
    if problems:
        paper = "\\stalenotice\n" + paper
    for file, text in {GENERATED / PAPER: paper, **pages}.items():
        file.write_text(text, encoding="utf-8")
    vouch(PAPER_RECORD, [GENERATED / name for name in (PAPER, *prose.figures)])
    return list(dict.fromkeys(problems))


def _filled(page: Path, text: str) -> str:
    """The page, with `text` in place of what stands between its two marks."""
    start, end = f"<!-- Generated from {TEMPLATES / page} -->\n", "<!-- End of generated text -->"
    pattern = f"(?<={re.escape(start)}).*(?={end})"
    filled, places = re.subn(pattern, lambda _: text, page.read_text("utf-8"), flags=re.DOTALL)
    if not places:
        raise UserError(f"{page} needs the lines {start.strip()} and {end}.")
    return filled
