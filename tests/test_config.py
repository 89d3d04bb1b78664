import re
import shutil

import pytest

from medtokenbudget.config import validate_params
from medtokenbudget.config_files import override, read_settings
from medtokenbudget.errors import UserError
from medtokenbudget.places import Places
from medtokenbudget.settings import StudySettings

from project import Project
from support import ROOT, default_params


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("budget", 0, "budget: Input should be greater than 0"),
        ("budget", True, "budget: a number is needed"),
        ("budget", "0,3", "budget: Input should be a valid number"),
        ("seeds", [1, 1], "seeds: an entry is repeated"),
        ("study", "isic", "study: 'isic' is none of demo, isic2019"),
        ("train.lrr", 1, "train.lrr: unknown key; did you mean lr?"),
        ("train.lr", float("nan"), "train.lr: Input should be a finite number"),
        ("studies.demo.methods", ["tom"], "studies.demo.methods.0: choose from no_pruning"),
        ("studies.kvasir.methods", ["tome"], "tome needs keeps and epochs.probe"),
        ("studies.pathmnist.methods", ["lats"], "lats needs protocols, epochs.lats"),
        ("studies.pathmnist.sources.labels", "a.csv", "holds its own labels"),
        ("studies.demo.methods", ["a.py:Random"], "a class name that no other has"),
        ("priors.candidates", [{}], "needs a weight above 0"),
        ("studies.demo.keeps", [1.0], "keeps.0: Input should be less than 1"),
        ("priors.candidates", [{"spatial_weight": 1}], "none suits attention_prior"),
        ("paper", ["demo", "ham"], "paper: 'ham' is none of demo"),
        ("studies.bloodmnist.sources.reduce", True, "reduce needs official archives"),
        ("studies.demo.methods", ["a.py:lats"], "a class name that no other has"),
        ("studies.demo.fine_tuning", {"tome": {"steps": 9}}, "tome is a method's name"),
        ("studies.demo.fine_tuning", {"a": {"steps": 0, "masks": True}}, "need steps above 0"),
        ("studies.demo.methods", [], "give methods, or fine_tuning"),
        ("studies.demo.fine_tuning", {"a": {"steps": 9, "keep": 0.5}}, "a method with a keep"),
        ("studies.demo.fine_tuning", {"a": {"steps": 9, "method": "lats"}}, "after the backbone"),
        ("studies.demo.fine_tuning", {"a": {"steps": 9, "block": 2}}, "did you mean blocks?"),
        ("studies.demo.frontier", ["oracle"], "frontier: oracle is none of vanilla, no_pruning"),
        ("studies.demo.sources", {"images": "a"}, "either sources or synthetic_images"),
        ("studies.kvasir.sources.images", "official:a.zip", "the official downloads are"),
    ],
)
def test_a_wrong_value_is_refused_by_name(key, value, message):
    section = params = default_params()
    params["studies"]["demo"]["methods"].append("attention_prior")
    *parents, last = key.split(".")
    for parent in parents:
        section = section[parent]
    section[last] = value
    with pytest.raises(UserError, match=re.escape(message)):
        validate_params(params)


def test_every_key_has_a_comment_where_it_first_appears():
    lines, seen = (ROOT / "params.yaml").read_text().splitlines(), set(default_params()["studies"])
    for before, line in zip(["", *lines], lines, strict=False):
        if (key := re.match(r"\s*(\w+):", line)) and key[1] not in seen:
            assert before.lstrip().startswith("#"), key[1]
            seen.add(key[1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title: é".encode("cp1252"), "Save it as UTF-8"),
        ("title: é".encode("utf-16"), "Save it as UTF-8"),
        (b"budget: 0.3\nbudget: 0.2\n", r'(?s)duplicate key "budget".*line 2'),
        (b"train:\n\tlr: 1\n", r'"params.yaml", line 2'),
        (b"", "params.yaml is empty"),
        (b"# only a comment\n", "params.yaml is empty"),
        (b"a: &a [*a]", "too long"),
        pytest.param(b"a: " + b"[" * 5000, "cannot be read", id="deep"),
        pytest.param(b"#" * 200_000, "limit is 100,000 characters", id="long"),
        (b"- budget\n", "params.yaml holds no lines of the form"),
    ],
)
def test_a_faulty_params_file_is_refused_with_its_cause(
    tmp_path, monkeypatch, capsys, content, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_bytes(content)
    with pytest.raises(SystemExit):
        read_settings("params.yaml")
    assert re.search(message, capsys.readouterr().err)


def test_a_studys_batch_size_leaves_the_paper_protocol_alone():
    settings = StudySettings(validate_params(default_params() | {"study": "busi"}))
    assert [settings.optimiser(name)["batch_size"] for name in ("paper", "strict")] == [64, 16]


@pytest.mark.parametrize("nothing", [None, {}])
def test_a_later_file_clears_a_mapping(nothing):
    cleared = {"ham10000": {"fine_tuning": nothing, "external": nothing, "frontier": None}}
    params = validate_params(override(default_params(), {"studies": cleared}))
    study = params.studies["ham10000"]
    assert (study.fine_tuning, study.external) == ({}, {})


def test_a_later_file_leaves_an_alias_of_what_it_changes():
    shared = {"lats": 1, "probe": 2}
    changed = override({"a": shared, "b": shared}, {"a": {"lats": 3}})
    assert changed == {"a": {"lats": 3, "probe": 2}, "b": {"lats": 1, "probe": 2}}


def test_the_default_claim_budget_must_be_evaluated():
    with pytest.raises(UserError, match=r"claim_budget must be one of budgets, but is 0\.3"):
        validate_params(default_params() | {"budget": 0.5, "budgets": [0.5]})


def test_a_users_head_is_never_tested_in_folds():
    own = {"keep_head": True, "methods": ["tome"], "folds": 5}
    with pytest.raises(UserError, match="keep_head does not suit folds"):
        validate_params(override(default_params(), {"studies": {"demo": own}}))


@pytest.mark.parametrize("given", [["Smith_1", "Jones 2"], "names.txt"])
def test_images_that_are_left_out_by_name_are_not_recorded(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.txt").write_bytes(b"Smith_1\r\n\r\nJones 2\r\n")
    external = {"external": {"clinic": {"images": "clinic", "leave_out_images": given}}}
    study = StudySettings(
        validate_params(override(default_params(), {"studies": {"demo": external}}))
    )
    assert "Smith" not in str(study.record)
    assert Places(study.given, "demo").external["clinic"]["leave_out_images"] == [
        "Smith_1",
        "Jones 2",
    ]


def nested_aliases(form):
    lines = [f"a{n}: &a{n} " + form.replace("*", f"*a{n - 1} ") for n in range(1, 40)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("params.yaml", nested_aliases("[*, *]"), "params.yaml is too long"),
        ("x.yaml", nested_aliases("{a: *, b: *}"), "x.yaml is too long"),
        ("x.yaml", nested_aliases("{<<: [*, *]}"), "x.yaml is too long"),
        ("x.yaml", "budget: 0.5", "no file all in .* put targets before it"),
    ],
    ids=["lists", "mappings", "merges", "a target"],
)
def test_snakemake_refuses_a_file_of_settings_before_it_reads_it(tmp_path, file, text, message):
    shutil.copy(ROOT / "Snakefile", tmp_path)
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")
    (tmp_path / file).write_text(text)
    options = "--configfile x.yaml all" if file == "x.yaml" else ""
    limited = f"prlimit --as={2 << 30} --cpu=10 snakemake -n {options}"
    assert re.search(message, Project(tmp_path).run(limited, fails=True).output)
