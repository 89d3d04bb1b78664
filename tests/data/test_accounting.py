"""Over generated layouts: files in equals files used plus files counted, and no group is split."""

import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from medtokenbudget.data.reading.dataset import read_dataset
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.splitting.protocols import apply_protocol

from shipped import mask, photo, save_table
from support import save_zip

IMAGES = {
    "{c}/{p}_{view}.png": None,
    "set/{c}/images/{p}-{view}.jpg": None,
    "{c}/P{p}/{view}.png": "{class}/{group}/*.png",
}
MASKS = [None, "{path}_mask.png", "{path}-gt.png", "column"]
FAULTS = ["unreadable", "class", "no image", "unlisted", "missing", "unlabelled"]


@given(
    form=st.sampled_from([*IMAGES]),
    masks=st.sampled_from(MASKS),
    listed=st.booleans(),
    dark_class=st.booleans(),
    faults=st.sets(st.sampled_from(FAULTS)),
)
def test_every_file_is_used_or_counted(form, masks, listed, dark_class, faults):
    listed |= masks == "column"
    files, lines, truth = {}, [], {}

    def add(patient, view, label, content=None, fault=""):
        name = form.format(c=label, p=patient, view=view)
        dark = dark_class and label == "b"
        number = 2 * patient + (view == "left")
        if fault != "missing":
            files[name] = content or (
                mask(number % 15 + 1, shade=100 + number) if dark else photo(number)
            )
        outline = ""
        if masks and not fault and patient % 3:
            outline = masks.format(path=name[:-4]).replace("column", f"drawn/{number}x.png")
            files[outline] = mask(number % 16)
        if fault != "unlisted":
            lines.append(f"{name},{label * (fault != 'unlabelled')},{outline}")
        if not fault:
            truth[name] = patient, label, outline

    for patient in range(24):
        for view in ("left", "right"):
            add(patient, view, "ab"[patient % 2])
    faults = [fault for fault in FAULTS[: 6 if listed else 3] if fault in faults]
    for patient, fault in enumerate(faults, 30):
        if fault == "no image":
            files["a/notes.txt"] = b"text"
        else:
            add(
                patient,
                "left",
                "c" if fault == "class" else "a",
                b"cut" * (fault == "unreadable"),
                fault,
            )

    with tempfile.TemporaryDirectory() as folder:
        archive = save_zip(Path(folder, "a.zip"), files)
        header = f"image,label,{'mask' if masks == 'column' else 'note'}"
        layout = IMAGES[form] and IMAGES[form].replace("{class}", "*" if listed else "{class}")
        found = read_dataset(
            Sources(
                archive,
                save_table(Path(folder), lines, header) if listed else None,
                masks=[archive] if masks not in (None, "column") else [],
                layout=layout,
                leave_out=["unreadable", "missing", "unlabelled"],
                leave_out_classes=["c"] * ("class" in faults),
            )
        )
    rows = apply_protocol(found.rows, "strict").assign(mask=found.rows["mask"])
    assert {r.file: (r.label, r.mask) for r in rows.itertuples()} == {
        n: t[1:] for n, t in truth.items()
    }
    assert found.left_out == Counter(faults)
    assert sorted(filter(None, [*rows["file"], *rows["mask"], *found.unused["file"]])) == sorted(
        files
    )
    assert rows.groupby([truth[file][0] for file in rows["file"]])["split"].nunique().max() == 1
