import hashlib
import json
import random
from dataclasses import replace
from importlib.metadata import version

import pytest

from medtokenbudget.data.official import download
from medtokenbudget.data.official.catalogue import CATALOGUE, Download
from medtokenbudget.errors import UserError
from medtokenbudget.steps import download as step

from support import Mirror, save_zip

NAME = "set.zip"


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """The bytes of a zip, catalogued as an official file."""
    members = {f"{n}.png": random.Random(n).randbytes(200_000) for n in range(3)}
    content = save_zip(tmp_path / "original.zip", members).read_bytes()
    checksum = f"md5:{hashlib.md5(content).hexdigest()}"
    monkeypatch.setitem(CATALOGUE, NAME, Download("unused", len(content), checksum))
    monkeypatch.setattr(download, "FIRST_WAIT", 0)
    return content


@pytest.fixture
def mirror(archive):
    with Mirror({NAME: archive}) as server:
        yield server


def fetch(folder, mirror, allow_unofficial=False):
    step.run(folder, NAME, f"{mirror.url}/{NAME}", allow_unofficial)
    return (folder / NAME).read_bytes(), json.loads((folder / "download.json").read_text())[
        "official"
    ]


@pytest.mark.parametrize(
    "faults", [[None], [503, 429, None], ["cut", "no ranges"], ["cut", 500, "cut", None]]
)
def test_passing_faults_are_retried(faults, mirror, archive, tmp_path):
    mirror.faults += faults
    assert fetch(tmp_path, mirror) == (archive, True)
    assert len(mirror.ranges) == len(faults)


def test_a_cut_download_goes_on_where_it_stopped(mirror, archive, tmp_path):
    mirror.faults.append("cut")
    fetch(tmp_path, mirror)
    assert len(archive) / 3 < mirror.ranges[1] <= len(archive) / 2


@pytest.mark.parametrize(("extra", "requests"), [(b"", 0), (b"too long", 2)])
def test_a_complete_file_is_kept_and_an_overlong_one_replaced(
    extra, requests, mirror, archive, tmp_path
):
    (tmp_path / NAME).write_bytes(archive + extra)
    assert fetch(tmp_path, mirror) == (archive, True)
    assert len(mirror.ranges) == requests


@pytest.mark.parametrize("allow_unofficial", [False, True])
def test_a_silently_short_download_is_an_error_and_resumes(
    allow_unofficial, mirror, archive, tmp_path
):
    mirror.faults.append("silent cut")
    with pytest.raises(UserError, match="ended early"):
        fetch(tmp_path, mirror, allow_unofficial)
    assert fetch(tmp_path, mirror) == (archive, True)
    assert mirror.ranges == [0, len(archive) // 2]


@pytest.mark.parametrize(("faults", "requests"), [([403], 1), ([503] * 9, download.ATTEMPTS)])
def test_a_failure_says_how_to_use_a_mirror(faults, requests, mirror, tmp_path):
    mirror.faults += faults
    with pytest.raises(UserError, match=rf"(?s){faults[0]}.*mirror"):
        fetch(tmp_path, mirror)
    assert len(mirror.ranges) == requests


@pytest.mark.parametrize("status", [200, 202, 204, 416])
def test_an_answer_without_the_file_leaves_a_partial_download(status, mirror, archive, tmp_path):
    (tmp_path / NAME).write_bytes(archive[:1000])
    mirror.faults += [status] * download.ATTEMPTS
    with pytest.raises(UserError, match="Run again to resume"):
        fetch(tmp_path, mirror)
    assert (tmp_path / NAME).read_bytes() == archive[:1000]


def test_a_refusing_proxy_is_named(mirror, tmp_path, monkeypatch):
    for name, value in {"https_proxy": mirror.url, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=r"(?s)proxy.*`mirror`"):
        step.run(tmp_path, NAME, mirror.url.replace("http", "https"), allow_unofficial=False)


def test_what_the_mirror_lacks_comes_from_the_publisher(mirror, archive, tmp_path, caplog):
    with Mirror({}) as partial:
        CATALOGUE[NAME] = replace(CATALOGUE[NAME], url=f"{mirror.url}/{NAME}")
        assert fetch(tmp_path, partial) == (archive, True)
    assert f"the mirror has no {NAME}, so it comes from {mirror.url}" in caplog.text


def test_requests_name_the_product(mirror, tmp_path):
    fetch(tmp_path, mirror)
    assert mirror.agents == {f"medtokenbudget/{version('medtokenbudget')}"}


def test_another_file_is_set_aside_unless_allowed(mirror, archive, tmp_path):
    (out := tmp_path / "out").mkdir()
    mirror.files[NAME] = altered = archive[:999] + bytes([archive[999] ^ 1]) + archive[1000:]
    with pytest.raises(UserError, match=r"not the official file: it has md5.*It is kept"):
        fetch(out, mirror)
    assert not (out / NAME).exists()
    assert [file.read_bytes() for file in tmp_path.glob(f"*.refused/{NAME}")] == [altered]
    assert fetch(out, mirror, allow_unofficial=True) == (altered, False)


def test_a_login_page_is_never_accepted_as_a_table(mirror, tmp_path):
    name = "ISIC_2019_Training_Metadata.csv"
    mirror.files[name] = b"<html>\nSign in\n</html>"
    with pytest.raises(UserError, match="header"):
        step.run(tmp_path, name, f"{mirror.url}/{name}", allow_unofficial=True)
    assert not (tmp_path / name).exists()


def test_an_archive_without_a_checksum_is_checked_by_its_images(archive, tmp_path):
    original = tmp_path / "original.zip"
    assert download.mismatch(original, Download("unused", 0, None, (3, "png"))) is None
    assert download.mismatch(original, Download("", 0, None, (4, "png"))) == "3 PNG files, not 4"
    assert "not about" in download.mismatch(original, Download("", 10**9, None, (3, "png")))
