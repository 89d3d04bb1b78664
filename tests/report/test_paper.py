"""The paper and the generated prose, from a copy of what git holds."""

import json
import re
import shutil

import pytest
import yaml
from snakemake.utils import update_config

from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import read_provenance
from medtokenbudget.pipeline.settings import StudySettings
from medtokenbudget.report.prose import Prose
from medtokenbudget.spreadsheets import read_csv, write_csv

from project import CHECKOUT, Project
from support import ROOT, default_params

PAPER = "paper/paper.pdf"
NAMES = (
    r"(?i:HAM10000)|ISIC[~ ]201[89]|isic2018|DINOv2|F1|S/16|95\\?%|Table[~ ]S?\d+|[a-z]+(?:8|32)\b"
)
LAYOUT = r"\\(setlength\{.*?\}|cmidrule\(lr\)|heading|plot)[{[].*?[]}]|\\\[.*?\\\]|\]\(.*?\)"


@pytest.fixture
def clone(tmp_path):
    skipped = shutil.ignore_patterns("artifacts", "models", "build", "demo", "__pycache__")
    for name in [*CHECKOUT.split(), "params.yaml", "README.md", "docs", "paper", "results"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / name, ignore=skipped, dirs_exist_ok=True)
        else:
            shutil.copy(ROOT / name, tmp_path / name)
    return Project(tmp_path)


def test_a_reversed_finding_fails_the_build_on_its_sentence(clone):
    file = clone.root / "results/ham10000/contrasts.csv"
    gaps = read_csv(file)
    gaps.loc[gaps["against"] == "centre", ["mean", "low", "high"]] = 5.0, 4.0, 6.0
    write_csv(gaps, file)
    output = clone.run("snakemake tables", fails=True).output
    assert "paper/prose/paper.tex: it is not shown to beat a fixed central disc, and" in output
    assert "paper/prose/README.md: It is not shown to beat simple controls." in output
    assert "LATS keeps the lesion" not in output
    assert (clone.root / "README.md").read_bytes() == (ROOT / "README.md").read_bytes()


@pytest.mark.parametrize(
    "quoted", ["gap(own, 'lats', 'nobody')", "mean(own, 'nobody') | digits(0)"]
)
def test_a_figure_that_the_results_lack_is_an_error(tmp_path, quoted):
    (tmp_path / "a.md").write_text(f"<% set own = study('ham10000').main %><< {quoted} >>")
    with pytest.raises(UserError, match="quotes a figure that the results do not have"):
        Prose(tmp_path, ROOT / "results").render("a.md")


@pytest.mark.parametrize("name", ["paper.tex", "README.md", "docs/results.md"])
def test_no_number_is_typed(name):
    text = (ROOT / "paper/prose" / name).read_text()
    typed = re.sub(rf"<<.*?>>|<%.*?%>|{LAYOUT}|{NAMES}", "", text, flags=re.DOTALL)
    assert re.findall(r".*\d.*", typed) == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("paper/runs/*.yaml")), ids=lambda f: f.stem)
def test_each_run_has_the_settings_that_its_results_record(file):
    update_config(params := default_params(), yaml.safe_load(file.read_bytes()))
    record = read_provenance(ROOT / "results" / file.stem / "provenance.json")
    settings = StudySettings(validate_params(params)).record
    for part in ("params", "study"):
        assert record[part] == json.loads(json.dumps(settings[part]))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_paper_is_short_and_has_the_same_bytes_on_every_build(clone):
    committed = (ROOT / PAPER).read_bytes()
    clone.run("snakemake paper")
    built = (clone.root / PAPER).read_bytes()
    shutil.rmtree(clone.root / "paper/build")
    clone.run("python -m medtokenbudget.pipeline.typesetting", PYTHONPATH="src")
    assert (clone.root / PAPER).read_bytes() == built
    assert len(built) < 10**6

    log = (clone.root / "paper/build/_paper.log").read_text(errors="replace")
    assert not re.search("undefined|Overfull|Float too large", log)
    notes = (clone.root / "paper/build/_paper.aux").read_text()
    assert int(re.search(r"newlabel\{appendix\}\{\{A\}\{(\d+)\}", notes)[1]) <= 11
    assert notes.count("contentsline {figure}") <= 6
    producer = re.compile(rb"pdfTeX-[\d.]+")  # another TeX gives other bytes
    assert built == committed or producer.findall(built) != producer.findall(committed)
