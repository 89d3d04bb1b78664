import io
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, pixels

from medtokenbudget.data.decoding import decode
from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.reading.sources import Sources
from medtokenbudget.data.splitting.protocols import apply_protocol
from medtokenbudget.errors import UserError

from shipped import photo, read_rows, save_table
from support import dicom, encoded, save_zip

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
STORED = np.int16([[0, 924, 1024, 1064, 1124, 3000]])  # -1024, -100, 0, 40, 100 and 1976 HU
RESCALE = {"RescaleSlope": 1, "RescaleIntercept": -1024}
WINDOW = {"WindowCenter": [0.5, 500], "WindowWidth": [201, 2000]}
WINDOWED = [0, 0, 128, 178, 255, 255]
STRETCHED = [0, 79, 87, 90, 96, 255]


def item(**fields):
    data = Dataset()
    data.update(fields)
    return [data]


def shown(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    return np.asarray(decode(ImageFiles(tmp_path), "a"))


def sample(name):
    return np.asarray(decode(ImageFiles(SAMPLES), name)), pydicom.dcmread(SAMPLES / name)


def test_pydicoms_ct_is_rescaled_and_spans_the_greys():
    ours, data = sample("CT_small.dcm")
    units = pixels.apply_modality_lut(data.pixel_array, data)
    assert abs(ours - 255 * (units - units.min()) / np.ptp(units)).max() <= 0.5001


@pytest.mark.parametrize("coding", ["", "_RLE", "_bigendian", "_implicit", "_jp2klossless"])
def test_pydicoms_mr_is_windowed(coding):
    ours, data = sample(f"MR_small{coding}.dcm")
    windowed = pixels.apply_voi_lut(data.pixel_array, data)  # over all of int16
    assert abs(ours - (windowed + 2**15) / 257).max() <= 0.5001


@pytest.mark.parametrize("name", ["rgb_color", "jpeg2k", "palette"])
def test_pydicoms_ultrasound_has_its_colours(name):
    ours, data = sample(f"examples_{name}.dcm")
    theirs = data.pixel_array
    assert np.array_equal(
        ours, pixels.apply_color_lut(theirs, data) >> 8 if theirs.ndim == 2 else theirs
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (RESCALE | WINDOW, WINDOWED),
        (
            RESCALE | WINDOW | {"PhotometricInterpretation": "MONOCHROME1"},
            [255, 255, 127, 77, 0, 0],
        ),
        (RESCALE, STRETCHED),
        ({"WindowCenter": None, "WindowWidth": None}, STRETCHED),
        ({"PixelPaddingValue": 0}, [0, 0, 12, 17, 25, 255]),
        (
            {
                "SharedFunctionalGroupsSequence": item(
                    PixelValueTransformationSequence=item(**RESCALE),
                    FrameVOILUTSequence=item(**WINDOW),
                )
            },
            WINDOWED,
        ),
        (
            RESCALE
            | {
                "VOILUTSequence": item(
                    LUTDescriptor=[511, 0, 8], LUTData=(np.arange(511, dtype="<u2") // 2).tobytes()
                )
            },
            [0, 0, 0, 20, 50, 255],
        ),
    ],
    ids=["window", "inverted", "no window", "empty window", "padding", "enhanced", "table"],
)
def test_the_header_decides_the_greys(tmp_path, fields, expected):
    assert shown(tmp_path, dicom(STORED, **fields))[0].tolist() == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (RESCALE | WINDOW | {"VOILUTFunction": ""}, WINDOWED),
        (RESCALE | WINDOW | {"RescaleSlope": None}, WINDOWED),
        (RESCALE | WINDOW | {"RescaleSlope": 0}, WINDOWED),
        ({"RescaleSlope": None, "RescaleIntercept": None}, STRETCHED),
        ({"WindowCenter": [0, 0], "WindowWidth": [0, 0]}, STRETCHED),
        ({"WindowCenter": 0.5, "WindowWidth": 0.5}, STRETCHED),
        (
            {"RescaleSlope": 1e-4, "RescaleIntercept": 0, "WindowCenter": 0.1, "WindowWidth": 0.2},
            [0, 118, 131, 136, 143, 255],
        ),
    ],
)
def test_a_header_that_strays_from_the_standard_is_no_damage(tmp_path, fields, expected):
    assert shown(tmp_path, dicom(STORED, **fields))[0].tolist() == expected


@pytest.mark.parametrize("fields", [{}, {"RescaleSlope": 1, "RescaleIntercept": 0}])
def test_eight_bits_without_a_window_stay_as_they_are(tmp_path, fields):
    assert shown(tmp_path, dicom(np.uint8([[10, 90]]), **fields)).tolist() == [[10, 90]]


def test_an_old_file_without_a_preamble_is_read(tmp_path):
    old = Dataset(pydicom.dcmread(io.BytesIO(dicom(STORED, **RESCALE, **WINDOW))))
    old.save_as(tmp_path / "IM1", implicit_vr=True)
    assert b"DICM" not in (tmp_path / "IM1").read_bytes()
    assert ImageFiles(tmp_path).names() == ["IM1"]
    assert np.asarray(decode(ImageFiles(tmp_path), "IM1"))[0].tolist() == WINDOWED


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("examples_ybr_color.dcm", "several frames"),
        ("MR_truncated.dcm", "truncated"),
        ("rtplan.dcm", "without an image"),
    ],
)
def test_what_is_no_single_image_is_refused(name, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        decode(ImageFiles(SAMPLES), name)


def scans(patient, endings=(".dcm", "", ".840.77", ".IMA", ".jpg")):
    random = np.random.default_rng(0)
    return {
        f"{'ab'[n // 2 % 2]}/s{n:02d}{endings[n % len(endings)]}": dicom(
            random.integers(999, size=(8, 8), dtype=np.int16), PatientID=patient(n)
        )
        for n in range(40)
    }


def test_files_of_any_ending_are_grouped_by_their_patient(tmp_path):
    members = scans(lambda n: f"P-{n // 2}")
    others = {"a/report": (SAMPLES / "test-SR.dcm").read_bytes(), "a/notes": b"text"}
    others["DICOMDIR"] = (SAMPLES / "dicomdirtests/DICOMDIR").read_bytes()
    rows = read_rows(Sources(save_zip(tmp_path / "a.zip", members | others)))
    manifest = apply_protocol(rows, "strict")
    assert manifest["file"].tolist() == sorted(members)
    assert manifest["patient_id"].tolist() == [
        f"P-{int(name[3:5]) // 2}" for name in sorted(members)
    ]
    assert manifest.groupby("patient_id")[["group", "split"]].nunique().eq(1).all(axis=None)


@pytest.mark.parametrize("patient", [lambda n: "0", lambda n: ["Anonymous", ""][n % 2]])
def test_an_id_that_anonymising_left_links_nothing(tmp_path, patient):
    rows = read_rows(Sources(save_zip(tmp_path / "a.zip", scans(patient))))
    assert rows["group"].nunique() == 40
    assert not rows["identified"].any()


@pytest.mark.parametrize("placeholder", ["0", "NOID", "Anonymous"])
def test_a_placeholder_among_ids_is_ignored_with_a_warning(tmp_path, caplog, placeholder):
    members = scans(lambda n: placeholder if n < 20 else f"P{n // 2}")
    assert read_rows(Sources(save_zip(tmp_path / "a.zip", members)))["group"].nunique() == 30
    assert "placeholder for a patient id, which is ignored: a/s00.dcm" in caplog.text


def test_an_id_that_all_headers_share_is_ignored_whatever_lies_beside_them(tmp_path, caplog):
    members = scans(lambda n: "Study 7") | {"a/photo.png": encoded()}
    assert read_rows(Sources(save_zip(tmp_path / "a.zip", members)))["group"].nunique() == 41
    assert "one patient id, which is ignored" in caplog.text


def test_a_tables_patient_id_overrides_the_headers(tmp_path):
    archive = save_zip(tmp_path / "a.zip", scans(lambda n: f"H{max(n // 2, 9)}", [".dcm"]))
    lines = [f"s{n:02d},{n % 2},{f'P{n // 2}' * (n < 37)}" for n in range(40)]
    rows = read_rows(Sources(archive, save_table(tmp_path, lines, "image,label,patient_id")))
    assert rows["group"].tolist() == [f"s{n - n % 2:02d}" for n in range(40)]


@pytest.mark.parametrize(("field", "each"), [("PatientID", 1), ("StudyInstanceUID", 2)])
def test_ids_that_prove_less_than_a_header_do_not_part_its_images(tmp_path, field, each):
    members = {f"{n}.dcm": dicom(STORED + n, **{field: f"1.{n // 4}"}) for n in range(40)}
    lines = [f"{n},{n // 4 % 2},P{n // each}" for n in range(40)]
    table = save_table(tmp_path, lines, "image,label,patient_id")
    assert read_rows(Sources(save_zip(tmp_path / "a.zip", members), table))["group"].nunique() == 10


def test_a_table_finds_them_and_prefers_a_converted_copy(tmp_path):
    members = scans(str, [".dcm", ".IMA"]) | {"jpeg/a/s00.jpg": photo(0)}
    rows = "".join(f"s{n:02d},{n % 2}\n" for n in range(40))
    (tmp_path / "a.csv").write_text(f"image,label\n{rows}")
    joined = read_rows(Sources(save_zip(tmp_path / "a.zip", members), tmp_path / "a.csv"))
    assert joined["file"][:3].tolist() == ["jpeg/a/s00.jpg", "a/s01.IMA", "b/s02.dcm"]


def test_text_that_is_burnt_in_is_warned_of(tmp_path, caplog):
    members = scans(str) | {"a/us": dicom(STORED, BurnedInAnnotation="YES")}
    read_rows(Sources(save_zip(tmp_path / "a.zip", members)))
    assert "no report shows them: a/us." in caplog.text


@pytest.mark.parametrize("field", ["StudyInstanceUID", "SeriesInstanceUID"])
def test_uids_join_the_images_of_an_anonymous_patient(tmp_path, field):
    members = {
        f"{'ab'[n // 4 % 2]}/{n}.dcm": dicom(
            STORED + n, PatientID="Anonymous", **{field: f"1.{n // 4}"}
        )
        for n in range(40)
    }
    assert read_rows(Sources(save_zip(tmp_path / "a.zip", members)))["group"].nunique() == 10


HALF_TABLE = item(
    LUTDescriptor=[4096, 0, 12], LUTData=(np.arange(4096, dtype="<u2") // 2).tobytes()
)
NEGATIVE = {"PhotometricInterpretation": "MONOCHROME1"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"VOILUTSequence": HALF_TABLE}, [0, 29, 32, 33, 35, 93]),
        ({"PixelPaddingValue": 0, "PixelPaddingRangeLimit": 924}, [0, 0, 0, 5, 13, 255]),
        (RESCALE | WINDOW | {"PixelPaddingValue": 3000}, [*WINDOWED[:-1], 0]),
        (RESCALE | WINDOW | NEGATIVE | {"PixelPaddingValue": 0}, [0, 255, 127, 77, 0, 0]),
        (RESCALE | WINDOW | {"PresentationLUTShape": "INVERSE"}, [255, 255, 127, 77, 0, 0]),
        (
            RESCALE | WINDOW | NEGATIVE | {"PresentationLUTShape": "INVERSE"},
            [255, 255, 127, 77, 0, 0],
        ),
    ],
    ids=["table's depth", "padding range", "windowed", "inverted padding", "shape", "both"],
)
def test_tables_padding_and_the_presentation_shape_are_as_in_a_viewer(tmp_path, fields, expected):
    assert shown(tmp_path, dicom(STORED, **fields))[0].tolist() == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({}, [0, 0, 64, 255]), ({"WindowCenter": 0.25, "WindowWidth": 0.5}, [0, 0, 128, 255])],
)
def test_floating_point_pixels_are_read(tmp_path, fields, expected):
    data = pydicom.dcmread(io.BytesIO(dicom(np.int16([[0, 0, 0, 0]]), **fields)))
    del data.PixelData, data.BitsStored, data.HighBit, data.PixelRepresentation
    data.BitsAllocated, data.FloatPixelData = 32, np.float32([np.nan, 0, 0.25, 1]).tobytes()
    data.save_as(content := io.BytesIO())
    assert shown(tmp_path, content.getvalue())[0].tolist() == expected


def test_a_compression_without_its_decoder_is_named(tmp_path):
    data = pydicom.dcmread(io.BytesIO(dicom(STORED)))
    data.file_meta.TransferSyntaxUID = pydicom.uid.HTJ2KLossless
    data.PixelData = pydicom.encaps.encapsulate([b"no matter"])
    data["PixelData"].VR, data["PixelData"].is_undefined_length = "OB", True
    data.save_as(content := io.BytesIO())
    with pytest.raises(UserError, match=r"another decoder for High-Throughput.*openjpeg"):
        shown(tmp_path, content.getvalue())
