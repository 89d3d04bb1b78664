"""Data sets as people have them, and what is said of faulty ones."""

import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from medtokenbudget.data.reading.names import Index
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.errors import UserError
from medtokenbudget.steps import manifest, masks

from shipped import read_rows
from support import encoded, save_own_data, save_zip


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    save_own_data(folder := tmp_path_factory.mktemp("clean"), 60)
    return folder


@pytest.fixture
def data(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "mes données")


def join(folder, masks="masks"):
    return read_rows(Sources(folder / "photos", folder / "labels.csv", None, [folder / masks]))


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_every_problem_is_reported_at_once_with_its_file_or_row(data):
    (data / "photos/003.png").unlink()
    (data / "photos/004.png").unlink()
    (data / "photos/004.JPG").write_bytes(encoded(Image.effect_noise((99, 99), 50), "JPEG")[:-900])
    Image.new("1", (9000, 9000)).save(data / "photos/005.png")
    Image.new("L", (48, 64), 255).save(data / "masks/006.png")
    (data / "masks/007.png").write_bytes(encoded(Image.new("F", (64, 48)), "TIFF"))
    Image.new("RGB", (64, 48)).save(data / "photos/rare.png")
    with (data / "labels.csv").open("a") as labels:
        labels.write("008,other,\nrare,rare,\n")
    edit(data / "labels.csv", "\n001,regular,", "\n001,,")
    with pytest.raises(UserError) as caught:
        join(data)
    expected = [
        "row 3: no class",
        "row 10, 62: an image listed twice",
        "missing: 003 (row 5)",
        "truncated, damaged or not images: 004.JPG",
        "80,000,000 pixels: 005.png",
        "must be converted: 007.png",
        "sideways to their images, as a viewer shows those: 006.png",
        "too few to split: rare (1)",
    ]
    found = str(caught.value).splitlines()[1:]
    assert all(part in line for part, line in zip(expected, found, strict=True)), found


def test_warnings_do_not_stop_a_run(data, caplog):
    Image.new("L", (64, 48)).save(data / "masks/002.png")
    for name, value in (("040", 40_000), ("041", 4000), ("044", 1023)):
        Image.new("I;16", (64, 48), value).save(data / f"photos/{name}.png")
    (data / "photos/042.png").unlink()
    page = Image.new("L", (64, 48), 15)
    page.save(data / "photos/042.tif", append_images=[page], save_all=True)
    np.save(data / "masks/043.npy", [1])
    for name in ("spare.png", "phone.jfif"):
        shutil.copy(data / "photos/001.png", data / "photos" / name)
    lines = (data / "labels.csv").read_text().splitlines()
    other = next(line[:3] for line in lines if "ragged" in line)
    shutil.copy(data / "photos/001.png", data / f"photos/{other}.png")
    splits = [f"{line},{'test' if line.startswith('001') else 'train'}" for line in lines[1:]]
    (data / "labels.csv").write_text("\n".join([f"{lines[0]},split", *splits]))
    assert len(join(data)) == 60
    for part in (
        "left out: phone.jfif, spare.png",
        "too dark to read: 002.png",
        "first page of these files is read: 042.tif",
        "leaves these few greys: 040.png, 041.png, 044.png.",
        "not read: 043.npy",
        "almost no contrast: 040.png",
        f"each counts as an image: 001 and {other}",
        f"classes: 001 and {other}",
    ):
        assert part in caplog.text


def lesion_patches(folder, out):
    out.mkdir()
    sources = Sources(folder / "photos", folder / "labels.csv", None, [folder / "masks"])
    manifest.run(out, sources, [], "own", ["strict"], None, 60, 0, None, {}, {})
    (out / "shape.json").write_text('{"side": 8}')
    masks.run(out, out / "masks.json", out / "shape.json", 1, False)
    return np.load(out / "lesion.npy")


def test_masks_stay_aligned_with_images_that_exif_turns(data, clean, tmp_path, caplog):
    def store(file, undo, orientation=1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.open(file).transpose(undo).save(file, exif=exif)

    turn = Image.Transpose
    undo = {5: turn.TRANSPOSE, 6: turn.ROTATE_90, 7: turn.TRANSVERSE, 8: turn.ROTATE_270}
    for tag, method in undo.items():
        for tens in "012":  # masks drawn as shown, drawn as stored, and tagged like their image
            store(data / f"photos/0{tens}{tag}.png", method, tag)
        store(data / f"masks/01{tag}.png", method)
        store(data / f"masks/02{tag}.png", method, tag)
    store(data / "photos/003.png", turn.ROTATE_180, 3)
    assert (lesion_patches(data, tmp_path / "a") == lesion_patches(clean, tmp_path / "b")).all()
    assert "as a viewer shows them: 003.png." in caplog.text


@pytest.mark.parametrize("place", ["photos", "photos/masks"])
def test_masks_may_lie_among_the_images(data, clean, place):
    (data / place).mkdir(exist_ok=True)
    for mask in (data / "masks").iterdir():
        mask.rename(data / place / f"{mask.stem}_mask.png")
    rows = join(data, place)
    assert rows["checksum"].equals(join(clean)["checksum"])
    assert (rows["mask"] == rows["image"] + "_mask.png").all()


def test_one_folder_may_hold_a_folder_of_images_and_one_of_masks(data, clean):
    rows = read_rows(Sources(data, data / "labels.csv", None, [data]))
    assert rows["checksum"].equals(join(clean)["checksum"])
    assert (rows["mask"] == "masks/" + rows["image"] + ".png").all()


def in_folders(tmp_path, *folders):
    names = [f"{folder}/{index}.png" for index, folder in enumerate(folders * 3)]
    images = {name: encoded(Image.new("L", (4, 4), index)) for index, name in enumerate(names)}
    return save_zip(tmp_path / "i.zip", images)


def test_stray_spaces_in_a_folders_name_make_no_new_class(tmp_path):
    rows = read_rows(Sources(in_folders(tmp_path, "a b", "a\xa0b ", "Mask")))
    assert rows["label"].value_counts().to_dict() == {"a b": 6, "Mask": 3}


@pytest.mark.parametrize(
    ("folders", "warned"),
    [
        (("test_images", "train_images"), True),
        (("dev", "train"), True),
        (("ISIC_Test_Input", "ISIC_Training_Input"), True),
        (("latest", "testicle", "testis", "valves"), False),
    ],
)
def test_folders_that_only_look_like_a_split_are_named(tmp_path, caplog, folders, warned):
    rows = "".join(f"{number},{number % 2}\n" for number in range(3 * len(folders)))
    (tmp_path / "a.csv").write_text(f"image,label\n{rows}")
    assert "split" not in read_rows(Sources(in_folders(tmp_path, *folders), tmp_path / "a.csv"))
    assert (f"split anew: {', '.join(folders)}." in caplog.text) == warned


def test_metadata_says_what_it_overrides_and_what_is_not_used(data, caplog):
    rows = "".join(f"{number:03d},{'other' * (number == 5)},x\n" for number in range(60))
    (data / "more.csv").write_text(f"image,lesion_id,Fall\n{rows}")
    joined = read_rows(Sources(None, data / "labels.csv", data / "more.csv"))
    assert joined["lesion_id"][5] == "other"
    assert "more.csv is used: 005." in caplog.text
    assert "more.csv are not used: Fall." in caplog.text


def test_names_that_repeat_in_class_folders_find_their_own_file_and_mask(tmp_path):
    names = [f"{label}/{number}.png" for label in "ab" for number in range(3)]
    images = {name: encoded(Image.new("L", (4, 4), index)) for index, name in enumerate(names)}
    masks = {f"m/{name}": encoded(Image.new("L", (4, 4), 255)) for name in names[2:]}
    given = {"images": save_zip(tmp_path / "i.zip", images)}
    given["masks"] = [save_zip(tmp_path / "m.zip", masks)]
    windows = "".join(f"C:\\set\\{name[0]}\\{name[2:]},{name[0]}\n" for name in names)
    (tmp_path / "labels.csv").write_text(f"path,label\n{windows}")
    for labels in (None, tmp_path / "labels.csv"):
        rows = read_rows(Sources(labels=labels, **given))
        assert rows["file"].tolist() == names
        assert rows["mask"].tolist() == ["", "", *masks]

    (tmp_path / "labels.csv").write_text("image,label\n0,a\n")
    with pytest.raises(UserError, match=r"several files in .*: a/0\.png and b/0\.png"):
        read_rows(Sources(given["images"], tmp_path / "labels.csv"))


def test_names_may_differ_only_in_their_extension(tmp_path):
    names = [f"{number}.{suffix}" for number in range(3) for suffix in ("png", "tif")]
    images = {name: encoded(Image.new("L", (4, 4), index)) for index, name in enumerate(names)}
    (tmp_path / "a.csv").write_text("file,label\n" + "".join(f"{n},{n[2:]}\n" for n in names))
    (tmp_path / "b.csv").write_text("file,patient\n" + "".join(f"{n},p{n}\n" for n in names[::-1]))
    archive = save_zip(tmp_path / "i.zip", images)
    rows = read_rows(Sources(archive, tmp_path / "a.csv", tmp_path / "b.csv"))
    assert rows["file"].tolist() == names
    assert rows["patient_id"].tolist() == [f"p{name}" for name in names]

    (tmp_path / "a.csv").write_text("file,label\n" + "".join(f"{n},x\n" for n in names[::2]))
    archive = save_zip(tmp_path / "j.zip", {name: images[name] for name in names[::2]})
    rows = read_rows(Sources(archive, tmp_path / "a.csv", tmp_path / "b.csv"))
    assert rows["patient_id"].tolist() == [f"p{name}" for name in names[::2]]


def test_a_class_without_training_images_is_reported_with_the_other_problems(tmp_path):
    archive = save_zip(tmp_path / "i.zip", {"1.png": encoded(), "2.png": b"cut"})
    (tmp_path / "a.csv").write_text("image,label,split\n1,a,train\n2,b,test\n3,a,val\n")
    with pytest.raises(UserError, match=r"(?s)missing: 3.*truncated.*no training image: b\."):
        read_rows(Sources(archive, tmp_path / "a.csv"))


def test_a_name_never_finds_a_file_in_a_rival_folder():
    index = Index(["b/1.png", "a/9.png", "b/2.png"])
    found = [*map(index.find, ["a/1", "b/1", "x/b/2", "2"])]
    assert found == [[], ["b/1.png"], ["b/2.png"], ["b/2.png"]]


def test_ids_from_both_tables_and_in_any_case_keep_a_patient_together(data, clean):
    rows = join(clean)
    ids = "".join(
        f"photos/{n}.png,{'P1' if n == '010' else 'p1' if n == '050' else ''}\n"
        for n in rows["image"]
    )
    (data / "more.csv").write_text(f"file,lesion_id\n{ids}")
    joined = read_rows(Sources(data / "photos", data / "labels.csv", data / "more.csv"))
    assert joined["group"][10] == joined["group"][50]
    untouched = rows.index.drop([10, 50])
    assert joined["lesion_id"][untouched].tolist() == rows["lesion_id"][untouched].tolist()


def test_folders_that_would_be_misread_are_refused(data):
    archive = save_zip(data / "set.zip", {"2023/a/1.png": encoded(), "2024/b/2.png": encoded()})
    with pytest.raises(UserError, match=r"These do not: 2023/a/1\.png, 2024"):
        read_rows(Sources(archive))
    archive = save_zip(data / "set.zip", {"train/1.png": encoded(), "test/2.png": encoded()})
    with pytest.raises(UserError, match="must lie in its class's folder"):
        read_rows(Sources(archive))
    members = {
        f"{c}/{n}{end}.png": encoded() for c in "aA" for n in "123" for end in ("", "_Mask_1")
    }
    with pytest.raises(UserError, match=r"(?s)seem to be masks.*A/1_Mask_1.*letter case: A, a"):
        read_rows(Sources(save_zip(data / "set.zip", members)))
    with pytest.raises(UserError, match="No mask in"):
        join(data, masks="photos")
    (data / "photos/more").symlink_to(data / "masks")
    with pytest.raises(UserError, match="links to a folder"):
        join(data)


def test_names_that_lost_their_zeros_find_their_files(data, clean):
    header, *lines = (data / "labels.csv").read_text().splitlines()
    (data / "labels.csv").write_text("\n".join([header, *(f"{int(n[:3])}{n[3:]}" for n in lines)]))
    columns = ["file", "label", "mask"]
    assert join(data)[columns].equals(join(clean)[columns])
