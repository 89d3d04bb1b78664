import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medtokenbudget.errors import UserError
from medtokenbudget.report.latex import render_table
from medtokenbudget.report.table import Table, number
from medtokenbudget.report.typesetting import compile_report

from support import ROOT

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def confusion(names):
    rows = [
        [name, *(number(100 * r + c) for c in range(len(names)))] for r, name in enumerate(names)
    ]
    return Table("Counts.", ["", *names], [rows[:2], rows[2:]])


@pytest.fixture
def compile_table(tmp_path, monkeypatch):
    """Of these class names, with only the packages that a study's report loads."""

    def compiled(names):
        record = json.loads((ROOT / "results/bloodmnist/provenance.json").read_bytes())
        for folder in ("results/own", "paper/generated/own"):
            Path(folder).mkdir(parents=True)
        Path("results/own/provenance.json").write_text(json.dumps(record | {"classes": names}))
        Path("paper/generated/own/main.tex").write_text(
            r"\documentclass{article}\usepackage[margin=1in]{geometry}"
            r"\usepackage{booktabs,float,graphicx}\begin{document}"
            rf"{render_table(confusion(names))}\end{{document}}"
        )
        return compile_report("own").with_suffix(".log").read_text(errors="replace")

    monkeypatch.chdir(tmp_path)
    return compiled


@given(st.lists(st.text("ab ", min_size=1, max_size=150), min_size=1, max_size=60, unique=True))
def test_the_parts_of_a_table_hold_every_cell_once(names):
    def cells(table):
        rows = (row for group in table.groups for row in group)
        return [
            (row[0], *pair) for row in rows for pair in zip(table.header[1:], row[1:], strict=True)
        ]

    whole = confusion(names)
    parts = [part for narrow in whole.by_columns() for part in narrow.by_rows()]
    assert sorted(cell for part in parts for cell in cells(part)) == sorted(cells(whole))


@needs_tex
def test_a_hundred_classes_stay_on_the_pages(compile_table):
    assert "Overfull" not in compile_table([f"class {index}" for index in range(100)])


@needs_tex
def test_greek_letters_and_signs_are_set(compile_table):
    names = ["\N{GREEK SMALL LETTER ALPHA}-thalassaemia", "Ω ≥ 2 µm", "nae\u0301vus"]
    assert "Output written" in compile_table(names)


@needs_tex
@pytest.mark.parametrize("lacking", [["Меланома", "黑色素瘤"], ["złośliwą"]])
def test_names_without_letters_in_tex_are_named(compile_table, lacking):
    with pytest.raises(UserError, match=f"these names: {', '.join(lacking)}\\. "):
        compile_table(["benign", "≥ 2", *lacking])
    assert not Path("paper/build/own.pdf").exists()
