import re

import pytest
from snakemake.utils import update_config

from medtokenbudget.config import validate_params
from medtokenbudget.errors import UserError
from medtokenbudget.project import params_file
from medtokenbudget.settings import StudySettings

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
        (b"- budget\n", "params.yaml holds no lines of the form"),
    ],
)
def test_a_faulty_params_file_is_refused_with_its_cause(
    tmp_path, monkeypatch, capsys, content, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_bytes(content)
    with pytest.raises(SystemExit):
        params_file()
    assert re.search(message, capsys.readouterr().err)


def test_a_studys_batch_size_leaves_the_paper_protocol_alone():
    settings = StudySettings(validate_params(default_params() | {"study": "busi"}))
    assert [settings.optimiser(name)["batch_size"] for name in ("paper", "strict")] == [64, 16]


def test_a_later_file_clears_a_mapping_with_null():
    cleared = dict.fromkeys(["fine_tuning", "external", "frontier"])
    update_config(params := default_params(), {"studies": {"ham10000": cleared}})
    study = validate_params(params).studies["ham10000"]
    assert (study.fine_tuning, study.external) == ({}, {})
