"""The paper and the generated prose, from a copy of what git holds."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from jinja2 import UndefinedError

from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.provenance import read_provenance, timings_in
from medtokenbudget.report.prose import FAILS, UNCHECKED, Prose
from medtokenbudget.report.typesetting import compile_paper
from medtokenbudget.report.writing import write_prose
from medtokenbudget.settings import StudySettings
from medtokenbudget.spreadsheets import read_csv, write_csv

from support import ROOT, default_params

PAPER = "paper/paper.pdf"
NAMES = r"(?i:HAM10000)|BCN20000|ISIC[~ ]201[89]|isic201[89]|DINOv2|F1|S/16|95\\?%|Table[~ ]S?\d+"
NAMES += r"|[a-z]+(?:8|32)\b|(?i:MobileNetV[34])|H100"
LAYOUT = r"\\(setlength\{.*?\}|cmidrule\(lr\)|heading|multicolumn|plot)[{[].*?[]}]"
LAYOUT += r"|\\\[.*?\\\]|\]\(.*?\)"
STUDIES = default_params()["paper"]
GENERATED = ["README.md", "docs/results.md", "docs/glossary.md", "paper/generated/paper.tex"]
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    skipped = shutil.ignore_patterns("artifacts", "models", "build", "demo")
    for name in ("docs", "paper", "results"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=skipped)
    shutil.copy(ROOT / "README.md", tmp_path)
    monkeypatch.chdir(tmp_path)


def rendered(folder, text):
    (folder / "a.md").write_text(f"<% set strict = study('ham10000').main %>{text}")
    prose = Prose(folder, ROOT / "results", [])
    return prose.render("a.md"), prose


def printed():
    text = subprocess.check_output(["pdftotext", compile_paper(), "-"], text=True)
    return " ".join(text.split())


def let_lats_beat_the_disc():
    gaps = read_csv(file := Path("results/ham10000/contrasts.csv"))
    gaps.loc[gaps["against"] == "centre", ["mean", "low", "high"]] = 5.0, 4.0, 6.0
    write_csv(gaps, file)


def test_the_committed_results_give_the_committed_texts(clone):
    for name in GENERATED[:-1]:
        page = Path(name).read_text()
        Path(name).write_text(re.sub(r"(?s)(Generated from .*?\n).*(<!-- End)", r"\1\2", page))
    Path(GENERATED[-1]).unlink()
    assert write_prose(STUDIES) == []
    for name in GENERATED:
        assert Path(name).read_bytes() == (ROOT / name).read_bytes()


def test_a_folder_without_templates_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert write_prose(STUDIES) == []
    assert not any(tmp_path.iterdir())


def test_a_reversed_finding_is_listed_and_marked(clone):
    let_lats_beat_the_disc()
    problems = write_prose(STUDIES)
    sentence = "LATS finds the lesion and beats its baselines, but a fixed disc classifies as well."
    assert f"paper/prose/README.md: no longer borne out: {sentence}" in problems
    assert len(problems) == 3  # the abstract and the results say it too
    page = Path("README.md").read_text()
    assert f"**~~{sentence}~~ [no longer borne out]** With 30%" in page
    assert "**Spatial-ToMe is equivalent to plain token merging (ToMe).**" in page


@needs_tex
@needs_poppler
def test_failed_findings_are_typeset_wherever_they_stand(clone):
    finding = "<% call finding(false) %>{}<% endcall %>".format
    caption, cells = finding("In a caption."), finding(r"Left & Right \\")
    with Path("paper/prose/paper.tex").open("a") as template:
        template.write(finding("One paragraph.\n\nAnd the next.") + r" Sound.\begin{table}[H]")
        template.write(rf"\caption{{{caption}}}\begin{{tabular}}{{ll}}{cells}\bottomrule")
        template.write(r"\end{tabular}\end{table}")
    assert len(write_prose(STUDIES)) == 3
    text = printed()
    assert "This text was written for other results" in text
    for words in ("One paragraph. And the next.", "In a caption.", "Right"):
        assert f"{words} [no longer borne out]" in text


def drop_timings():
    for file in [*Path().glob("results/*/speed.csv"), *Path().glob("results/*/frontier*.csv")]:
        file.unlink()


def drop_methods():
    for file in Path().glob("results/*/*.csv"):
        table = read_csv(file)
        named = table.filter(["method", "against", "model"])
        write_csv(table[~named.isin(["centre", "tome", "downscale"]).any(axis=1)], file)


def drop_main_study():
    shutil.rmtree("results/ham10000")


def drop_studies():
    for name in STUDIES:
        shutil.rmtree(f"results/{name}")
        shutil.rmtree(f"paper/generated/{name}")


@pytest.mark.slow
@needs_tex
@needs_poppler
@pytest.mark.parametrize(
    ("drop", "problem"),
    [
        (drop_timings, "generated/time.pdf: the results lack what this plot shows"),
        (drop_methods, "LATS leads it by [figure missing]"),
        (drop_main_study, f"paper/prose/paper.tex: {UNCHECKED}: all five of its claims hold"),
        (drop_studies, "isic2019/table1-paper.tex: the results give no such table"),
    ],
)
def test_results_with_gaps_still_reach_the_pdf(clone, drop, problem):
    drop()
    assert problem in "\n".join(write_prose(STUDIES))
    assert "**[figure missing]**" in Path("README.md").read_text()
    assert "[missing]" in printed()


def test_damaged_results_are_an_error_and_not_a_gap(clone):
    Path("results/busi/provenance.json").write_text("{")
    with pytest.raises(UserError, match="is damaged"):
        write_prose(STUDIES)


@pytest.mark.parametrize(
    "quoted",
    [
        "gap(strict, 'lats', 'nobody')",
        "mean(strict, 'nobody') | digits(0)",
        "mean(strict, 'lats') / mean(strict, 'lats', 'speed_up')",
        "deployed(study('ham10000'), 'mobilenet', 'int8', 'macro_f1', 'test')",
        "[mean(strict, 'lats'), mean(strict, 'nobody')] | max",
        "row(strict.counts, **{'class': 'none'})['reported'] | int",
        "study('isic2019').main.speed['hardware'].iloc[0]",
        "study('nothing').main.seeds | length",
    ],
)
def test_a_figure_that_the_results_lack_is_marked_and_listed(tmp_path, quoted):
    text, prose = rendered(tmp_path, f"It is << {quoted} >> now.")
    assert text == "It is **[figure missing]** now."
    assert prose.lacking == ["paper/prose/a.md: It is [figure missing] now."]


@pytest.mark.parametrize(
    ("conditions", "standing"),
    [
        ("gap(strict, 'lats', 'nobody') is not_ahead", UNCHECKED),
        ("gap(strict, 'lats', 'nobody') is level, true", UNCHECKED),
        ("mean(strict, 'lats') > mean(strict, 'nobody')", UNCHECKED),
        ("mean(strict, 'nobody') != 1", UNCHECKED),
        ("mean(strict, 'nobody') > 1, mean(strict, 'lats') < 0", FAILS),
    ],
)
def test_no_finding_holds_on_a_missing_figure(tmp_path, conditions, standing):
    text, _ = rendered(tmp_path, f"<% call finding({conditions}) %>A | b\n\nc\n<% endcall %>")
    assert text == f"~~A~~ | ~~b~~\n\n~~c~~ [{standing}]\n"


def test_a_deployed_models_figures_are_those_of_the_whole_test_set(tmp_path):
    quoted = "<< deployed(study('ham10000'), 'mobilenet', 'onnx', {}) >>".format
    of_frontier, of_measures, lead = (
        rendered(tmp_path, quoted(arguments))[0]
        for arguments in ("'auroc'", "'auroc', 'test'", "'macro_f1_lead', 'test'")
    )
    assert of_measures == of_frontier
    assert re.fullmatch(r"[+\N{MINUS SIGN}]\d+\.\d \[.+\]", lead)


def test_a_misspelt_name_is_an_error(tmp_path):
    with pytest.raises(UndefinedError, match="'strikt' is undefined"):
        rendered(tmp_path, "<< mean(strikt, 'lats') >>")


@pytest.mark.parametrize("name", ["paper.tex", "README.md", "docs/results.md"])
def test_no_number_is_typed(name):
    text = (ROOT / "paper/prose" / name).read_text()
    typed = re.sub(rf"<<.*?>>|<%.*?%>|{LAYOUT}|{NAMES}", "", text, flags=re.DOTALL)
    assert re.findall(r".*\d.*", typed) == []


@pytest.mark.parametrize("name", ["paper.tex", "README.md", "docs/results.md"])
def test_no_condition_is_negated(name):
    """`not` would make a finding hold where its figure is missing."""
    text = (ROOT / "paper/prose" / name).read_text()
    assert re.findall(r"call finding\([^%]*\bnot [^%]*", text) == []


@pytest.mark.slow
@needs_tex
def test_the_paper_is_short_and_has_the_same_bytes_on_every_build(clone):
    committed = (ROOT / PAPER).read_bytes()
    write_prose(STUDIES)
    built = compile_paper().read_bytes()
    shutil.rmtree("paper/build")
    assert compile_paper().read_bytes() == built
    assert len(built) < 10**6

    log = Path("paper/build/_paper.log").read_text(errors="replace")
    assert not re.search("undefined|Overfull|Float too large", log)
    assert int(re.search(r"\((\d+) pages", log)[1]) <= 8
    notes = Path("paper/build/_paper.aux").read_text()
    assert notes.count("contentsline {figure}") <= 6
    producer = re.compile(rb"pdfTeX-[\d.]+")  # another TeX gives other bytes
    assert built == committed or producer.findall(built) != producer.findall(committed)


@needs_poppler
def test_the_abstract_has_at_most_200_words():
    text = subprocess.check_output(["pdftotext", "-l", "1", ROOT / PAPER, "-"], text=True)
    abstract = re.search(r"(?s)Abstract(.*?)\s1\s+Introduction", text)[1]
    assert len(abstract.split()) <= 200


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_has_the_settings_that_its_results_record(name):
    settings = StudySettings(validate_params(default_params() | {"study": name}))
    now = json.loads(json.dumps(settings.record))
    record = read_provenance(ROOT / "results" / name / "provenance.json")
    assert now["compute"]["precision"] == record["compute"]["precision"]
    # A mirror of the copies needs the first. The others are the same, but not recorded there.
    unrecorded = {"allow_unofficial", "revision", "pinned"}
    for part in ("params", "study"):
        for key in record[part].keys() - unrecorded:
            assert as_on_the_copies(now[part][key]) == as_on_the_copies(record[part][key]), key
    assert now["study"]["pinned"] == record["data"] != {}
    timed = {file.stem.partition("_")[0] for file in timings_in(ROOT / "results" / name)}
    assert set(now["study"]["timed"]) == timed


def as_on_the_copies(value):
    """Without the keys that only the official files need."""
    if not isinstance(value, dict):
        return value
    return {
        key: as_on_the_copies(value[key]) for key in value if key not in ("reduce", "leave_out")
    }
