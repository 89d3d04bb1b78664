"""No lesion or patient on both sides of a split, whatever tells of it."""

import uuid

import numpy as np
import pytest

from medtokenbudget.cli.inspection import check_data
from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.splitting.protocols import apply_protocol
from medtokenbudget.errors import UserError

from shipped import read_rows, save_table


def grouped(tmp_path, names):
    """`names` has each patient's."""
    lines = [f"{name},{n % 2}" for n, patient in enumerate(names) for name in patient]
    return read_rows(Sources(labels=save_table(tmp_path, lines)))["group"].factorize()[0].tolist()


@pytest.mark.parametrize(
    "forms",
    [
        ["{n}_left", "{n}_right"],
        ["img{n}L", "img{n}R"],
        ["arm{n}_jpg.rf.{random}"] * 3,
        ["Screen_W{n}_LEFT_CC", "Screen_W{n}_LEFT_MLO", "Screen_W{n}_RIGHT_CC"],
        ["scan{n}", "scan{n} (copy)", "scan{n}_rot90"],
        ["photo{n}", "flip_photo{n}"],
        ["im{n}", "aug_im{n}_0_{random}"],
        ["P{n}/1", "P{n}/2"],
        ["left/{n}", "right/{n}"],
        [f"case_{{n}}_{slice}" for slice in range(12)],
    ],
)
def test_names_that_share_a_stem_stay_together(tmp_path, caplog, forms):
    random = np.random.default_rng(0)
    names = [[form.format(n=n, random=random.bytes(8).hex()) for form in forms] for n in range(20)]
    assert grouped(tmp_path, names) == np.repeat(range(20), len(forms)).tolist()
    assert "stay together in 20 groups" in caplog.text


@pytest.mark.parametrize(
    ("form", "classes"),
    [
        ("{random}", 2),
        ("ISIC_{n:07d}", 2),
        ("class{c} ({own})", 20),
        ("{c}/{own}", 20),
        ("kind{c}_{own}", 2),
        ("{split}/{c}/{n}", 8),
        ("{split}_{n:06d}", 8),
    ],
)
def test_names_that_merely_count_or_tell_the_class_join_nothing(tmp_path, form, classes):
    random = np.random.default_rng(0)
    lines = []
    for n in range(400):
        split = ["train", "val", "test"][(n > 239) + (n > 319)]
        fields = {"n": n, "c": n % classes, "own": n // classes, "split": split}
        name = form.format(**fields, random=uuid.UUID(bytes=random.bytes(16)))
        lines.append(f"{name},{n % classes},{split}")
    table = save_table(tmp_path, lines, "image,label,split")
    for resplit in (False, True):
        assert read_rows(Sources(labels=table, resplit=resplit))["group"].nunique() == 400


def test_names_of_subtypes_beside_those_of_classes_join_nothing(tmp_path):
    kinds = [[name] for name in "ABCDEF"] + [["SNE", "BNE", "NE"], ["MY", "MMY", "PMY", "IG"]]
    lines = [f"{(names := kinds[n % 8])[n // 8 % len(names)]}_{n},{n % 8}" for n in range(400)]
    assert read_rows(Sources(labels=save_table(tmp_path, lines)))["group"].nunique() == 400


@pytest.mark.parametrize("spelling", ["{n}.0", "{n:04d}", '"{n},00"'])
def test_an_id_is_the_same_however_its_number_is_written(tmp_path, spelling):
    lines = [f"a{n},{n % 2},{n}" for n in range(20)]
    lines += [f"b{n + 50},{n % 2},{spelling.format(n=n)}" for n in range(20)]
    rows = read_rows(Sources(labels=save_table(tmp_path, lines, "image,label,patient_id")))
    assert rows["group"].factorize()[0].tolist() == [*range(20)] * 2


def test_names_join_a_patients_lesions(tmp_path):
    lines = [f"pat{n // 4}_les{n // 2 % 2}_{n % 2},{n // 4 % 2},L{n // 2}" for n in range(80)]
    rows = read_rows(Sources(labels=save_table(tmp_path, lines, "image,label,lesion_id")))
    assert rows["group"].factorize()[0].tolist() == [n // 4 for n in range(80)]


@pytest.mark.parametrize("header", ["MRN", "Patient No.", "participant_id"])
def test_a_rarer_header_for_the_patient_counts(tmp_path, header):
    lines = [f"i{n},{n // 2 % 2},{n // 2}" for n in range(40)]
    rows = read_rows(Sources(labels=save_table(tmp_path, lines, f"image,label,{header}")))
    assert rows["group"].nunique() == 20


def test_ids_that_never_repeat_prove_nothing(tmp_path, capsys):
    lines = [f"i{2 * n + v},{n % 2},W{n}_{'CC' if v else 'MLO'}" for n in range(20) for v in (0, 1)]
    table = save_table(tmp_path, lines, "image,label,patient_id")
    rows, _ = check_data(Sources(labels=table), "strict")
    assert rows["group"].nunique() == 20
    assert "Leakage: 0" not in (said := capsys.readouterr().out)
    assert "not ruled out: no id is used twice" in said


@pytest.mark.parametrize(
    ("header", "line"), [("image,patient_id", "i{n}{e},{p}"), ("image,note", "{p}_{eye},x")]
)
def test_given_splits_that_share_a_patient_stop_strict(tmp_path, header, line):
    def row(n, e):
        split = "test" if n > 29 or (n, e) == (3, 1) else "val" if n > 25 else "train"
        return line.format(n=n, e=e, p=n, eye=["left", "right"][e]) + f",{n % 2},{split}"

    lines = [row(n, e) for n in range(36) for e in (0, 1)]
    table = save_table(tmp_path, lines, f"{header},label,split")
    rows = read_rows(Sources(labels=table))
    with pytest.raises(UserError, match=r"leak: 1 held-out.*--resplit"):
        apply_protocol(rows, "strict")
    assert apply_protocol(rows, "paper")["split"].equals(rows["split"])

    kept = read_dataset(Sources(labels=table, leave_out=["leaked"]))
    assert kept.unused[["row", "reason"]].to_numpy().tolist() == [[7, "leaked"]]
    for whole in (kept.rows, read_rows(Sources(labels=table, resplit=True))):
        assert apply_protocol(whole, "strict").groupby("group")["split"].nunique().max() == 1
