"""Write the paper's text, and the generated parts of the manual, from the saved results.

`python -m medtokenbudget.pipeline.writing` does nothing in a folder without paper/prose/.
"""

import re
from pathlib import Path

from medtokenbudget.errors import UserError
from medtokenbudget.messages import plain_errors
from medtokenbudget.report.figures.style import save
from medtokenbudget.report.prose import Prose

TEMPLATES, GENERATED = Path("paper/prose"), Path("paper/generated")
PAPER = "paper.tex"


@plain_errors()
def main() -> None:
    """If a finding does not hold, no file is changed."""
    prose = Prose(TEMPLATES, Path("results"))
    texts = {GENERATED / PAPER: prose.render(PAPER)}
    for template in sorted(TEMPLATES.rglob("*.md")):
        page = template.relative_to(TEMPLATES)
        texts[page] = _filled(page, prose.render(page.as_posix()))
    prose.check()
    for file, text in texts.items():
        file.write_text(text, encoding="utf-8")
    for name, figure in prose.figures.items():
        save(figure, GENERATED / name)
    print(f"Wrote {', '.join(map(str, texts))}.")


def _filled(page: Path, text: str) -> str:
    """The page, with `text` in place of what stands between its two marks."""
    start, end = f"<!-- Generated from {TEMPLATES / page} -->\n", "<!-- End of generated text -->"
    pattern = f"(?<={re.escape(start)}).*(?={end})"
    filled, places = re.subn(pattern, lambda _: text, page.read_text("utf-8"), flags=re.DOTALL)
    if not places:
        raise UserError(f"{page} needs the lines {start.strip()} and {end}.")
    return filled


if __name__ == "__main__" and TEMPLATES.is_dir():
    main()
