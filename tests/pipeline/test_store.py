import json
import os

import pytest

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline.store import STAMP, Store, read_stamp


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def make(store, name="extract/a-0123456789abcdef"):
    with store.building(store.root / name, {}) as work:
        (work / "data").write_text("abc")
        (work / ".scratch").touch()
    return store.root / name


def test_an_entry_appears_whole_or_not_at_all(store):
    entry = store.root / "extract/a-0123456789abcdef"
    with pytest.raises(ZeroDivisionError), store.building(entry, {}) as work:
        (work / "data").write_text(str(1 / 0))
    assert not entry.exists()
    assert {file.name for file in make(store).iterdir()} == {"data", STAMP}
    assert read_stamp(entry)["files"]["data"].startswith("ba7816bf")  # SHA-256 of abc


def test_a_change_is_seen_even_with_the_size_and_time_put_back(store):
    data = make(store) / "data"
    store.verify([data.parent])
    before = data.stat()
    while data.stat().st_ctime_ns == before.st_ctime_ns:
        data.write_text("abd")
        os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(UserError, match="data is truncated or altered"):
        store.verify([data.parent])
    assert not data.parent.exists()


def test_only_intact_entries_are_adopted(store, tmp_path):
    published = Store(tmp_path / "artifacts")
    intact = make(published, "train/intact-1")
    (make(published, "train/edited-1") / "data").write_text("abd")
    for name in ("train/intact-1", "train/edited-1", "train/absent-1"):
        store.adopt(published.root / name, store.root / name)
    assert [entry.name for entry in store.root.glob("train/[!.]*")] == ["intact-1"]
    assert (store.root / "train/intact-1" / STAMP).read_bytes() == (intact / STAMP).read_bytes()


def test_an_entry_from_a_newer_release_is_refused_and_kept(store):
    stamp = make(store) / STAMP
    stamp.write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="newer"):
        store.verify([stamp.parent])
    assert stamp.exists()


def test_reclaiming_waits_for_runs_and_takes_only_features(store):
    features, model = make(store), make(store, "train/a-1")
    with store.hold(), pytest.raises(UserError, match="A run is using"):
        store.reclaim()
    assert store.reclaim() > 0
    assert (features.exists(), model.exists()) == (False, True)


def test_reclaiming_leaves_what_the_store_did_not_write(store, tmp_path):
    features = make(store)
    elsewhere = make(Store(tmp_path / "elsewhere"))
    (store.root / f"extract/link-{'0' * 16}").symlink_to(elsewhere)
    names = ["extract/notes.txt", "encode/mine/a.npy", f"extract/scan-{'0' * 16}/a.png"]
    for name in names:
        (store.root / name).parent.mkdir(parents=True, exist_ok=True)
        (store.root / name).write_text("mine")
    store.reclaim()
    assert not features.exists()
    assert all((store.root / name).read_text() == "mine" for name in names)
    assert (elsewhere / "data").exists()
