"""What a clone can check with the label files and what git holds."""

import json
import lzma
import shutil

import numpy as np
import pytest
from safetensors.numpy import save

from medtokenbudget.data.files import file_checksum
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.checksums import vouch
from medtokenbudget.evaluation.label_files import LabelFiles
from medtokenbudget.evaluation.probabilities import read_arrays, shortened
from medtokenbudget.evaluation.verification import Unverifiable, verify
from medtokenbudget.result_files import PROBABILITIES, PROVENANCE, RECORD
from medtokenbudget.spreadsheets import read_csv, write_csv

from shipped import mask, photo, read_rows
from support import save_brain_mri, save_npz, save_zip


@pytest.fixture
def clone(folded, tmp_path):
    """The results of two folds, two seeds and an external set, as git holds them."""
    in_dvc = shutil.ignore_patterns("artifacts", "models")
    return shutil.copytree(folded.results, tmp_path / "results", ignore=in_dvc)


@pytest.fixture
def labels(folded):
    return [folded.root / "data/labels.csv", folded.root / "elsewhere/labels.csv"]


def hide_edit(results, name):
    """So that only recomputing can find it."""
    record = json.loads((results / PROVENANCE).read_bytes())
    record["results"][name] = file_checksum(results / name)
    (results / PROVENANCE).write_text(json.dumps(record))
    vouch(results / RECORD, [results / PROVENANCE])


def test_each_label_file_checks_its_own_set(clone, labels):
    both, first, second = (verify(clone, given) for given in (labels, labels[:1], labels[1:]))
    assert both.differences == first.differences == second.differences == []
    assert both.basis == "labels and the committed probabilities"
    assert "--labels elsewhere/labels.csv would check more" in first.basis
    intervals = read_csv(clone / "intervals.csv").query("protocol == 'external-clinic'")
    assert both.checked - first.checked > intervals[["mean", "low", "high"]].count().sum() > 0


@pytest.mark.parametrize(
    ("name", "rows", "column"),
    [
        ("intervals.csv", "protocol == 'strict' and measure == 'macro_f1'", "low"),
        ("intervals.csv", "protocol == 'external-clinic' and measure == 'auroc'", "high"),
        ("intervals.csv", "measure == 'log_loss'", "high"),
        ("contrasts.csv", "budget == 0.3 and measure == 'auroc'", "p"),
        ("contrasts.csv", "method == 'tuned_short' and measure == 'brier'", "low"),
        ("unexplored.csv", "budget == 0.3 and measure == 'accuracy'", "high"),
        ("roc.csv", "method == 'lats'", "sensitivity"),
    ],
)
def test_an_edit_in_the_third_decimal_is_found(clone, labels, name, rows, column):
    table = read_csv(clone / name)
    table.loc[table.query(rows).dropna(subset=column).index[0], column] += 0.001
    write_csv(table, clone / name)
    hide_edit(clone, name)
    (difference,) = verify(clone, labels).differences
    assert difference.startswith(name)
    assert f": {column} is" in difference


def test_shortened_probabilities_verify_too(clone, labels):
    """As those of a larger set are stored."""
    arrays = read_arrays(clone / PROBABILITIES)
    exact = {name: array for name, array in arrays.items() if "/probabilities/" in name}
    short = {name: np.stack([*map(shortened, array)]) for name, array in exact.items()}
    assert not any(np.array_equal(short[name], exact[name]) for name in exact)
    (clone / PROBABILITIES).write_bytes(lzma.compress(save(arrays | short)))
    hide_edit(clone, PROBABILITIES)
    assert verify(clone, labels[:1]).differences == []


def test_edited_probabilities_are_found(folded, labels, tmp_path):
    results = shutil.copytree(folded.results, tmp_path / "results")
    arrays = read_arrays(results / PROBABILITIES)
    arrays["strict/probabilities/lats"][0, 0] = [1, 0, 0, 0]
    (results / PROBABILITIES).write_bytes(lzma.compress(save(arrays)))
    hide_edit(results, PROBABILITIES)
    assert verify(results).differences == [
        f"{PROBABILITIES}: strict/probabilities/lats is not the run's"
    ]
    assert "intervals.csv, protocol strict, method lats," in verify(results, labels).differences[0]


def test_the_file_holds_only_numbers_of_rows_groups_and_folds_beside_the_probabilities(clone):
    arrays = read_arrays(clone / PROBABILITIES)
    assert {name.split("/")[1] for name in arrays} == {"rows", "groups", "folds", "probabilities"}
    assert sorted(arrays["strict/rows"]) == [*range(64)]
    assert set(arrays["strict/folds"]) == {0, 1}
    assert arrays["external-clinic/probabilities/lats"].shape == (2, 15, 3)


def test_other_files_are_refused(clone, folded):
    with pytest.raises(Unverifiable, match=r"Its labels are in data/labels\.csv"):
        verify(clone, [clone / "counts.csv"])
    with pytest.raises(UserError, match="is no file"):
        verify(clone, [folded.root / "data/photos"])


def label_files(files, classes, given=None, masks=()):
    """For a study whose images come with their labels in `files`."""
    sources = {"images": [f"official:{file.name}" for file in files], "labels": None}
    sources |= {"masks": [*masks], "layout": None, "mask_layout": None, "leave_out": []}
    sources |= {"sheet": None, "resplit": False, "join_classes": {}}
    record = {"study": {"sources": sources, "subgroups": []}, "external": {}, "classes": classes}
    record["inputs"] = {file.name: file_checksum(file) for file in files}
    return LabelFiles(record, given or files)


def test_labels_in_an_npz(tmp_path):
    arrays = save_npz(file := tmp_path / "cells.npz")
    found = label_files([file], [*"0123"]).labels("strict", [*range(40, 56)])
    assert found.tolist() == arrays["test_labels"].ravel().tolist()


def test_labels_in_matlab_files(tmp_path):
    files, _ = save_brain_mri(tmp_path, 12)
    classes = ["meningioma", "glioma", "pituitary"]
    found = label_files(files, classes, files[::-1]).labels("strict", [*range(12)])
    assert found.tolist() == [number // 2 % 3 for number in range(1, 13)]
    assert label_files(files, classes, files[1:]).missing("strict") == [files[0].name]


def test_labels_in_a_zip_of_class_folders_with_masks_beside_the_images(tmp_path):
    members = {}
    for number in range(1, 13):
        members[f"set/{'ba'[number % 2]}/{number}.png"] = photo(number)
        members[f"set/{'ba'[number % 2]}/{number}_mask.png"] = mask(number)
    file = save_zip(tmp_path / "set.zip", members)
    rows = read_rows(Sources(file, masks=[file]))
    found = label_files([file], ["a", "b"], masks=["official:set.zip"]).labels(
        "strict", rows["row"]
    )
    assert found.tolist() == rows["label"].cat.codes.tolist() == [0] * 6 + [1] * 6
