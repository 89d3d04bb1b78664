import os

import pytest

from medtokenbudget.errors import UserError
from medtokenbudget.pipeline import store


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(store.CACHE_VARIABLE, "")
    store.open_store(tmp_path / "store")
    return store.cache_folder()


def test_only_its_owner_can_enter_the_cache(cache):
    assert cache.stat().st_mode & 0o777 == 0o700


def test_a_change_is_seen_even_with_the_size_and_time_put_back(cache, tmp_path):
    (folder := tmp_path / "job").mkdir()
    (cached := cache / "data").write_text("abc")
    (folder / "data").symlink_to(cached)
    (folder / ".scratch").touch()
    store.write_receipt(folder, {})
    assert [*store.read_receipt(folder)["files"]] == ["data"]
    assert store.read_receipt(folder)["files"]["data"].startswith("ba7816bf")  # SHA-256 of abc
    store.refuse_damage(folder)

    before = cached.stat()
    while cached.stat().st_ctime_ns == before.st_ctime_ns:
        cached.write_text("abd")
        os.utime(cached, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(UserError, match="data is truncated or altered"):
        store.refuse_damage(folder)
    assert not cached.exists()


def test_reclaiming_waits_for_runs_and_takes_only_features(cache):
    features = [f"{'a' * 64}{name}" for name in ("tokens.npy", "norm.npy")]
    others = [f"{'a' * 64}receipt.json", f"{'b' * 64}model.safetensors", "my tokens.npy"]
    for name in features + others:
        (cache / name).write_text("abc")
    with store.hold(), pytest.raises(UserError, match="A run is using"):
        store.reclaim()
    assert store.reclaim() == 6
    assert {file.name for file in cache.glob("[!.]*")} == set(others)
