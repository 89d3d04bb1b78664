import hashlib
import threading

import numpy as np
import pytest
from PIL import Image

from medtokenbudget.data.files import ImageFiles
from medtokenbudget.data.manifest import batches
from medtokenbudget.data.manifest.batches import read_batches
from medtokenbudget.errors import UserError

from support import encoded, save_zip


@pytest.fixture
def images(tmp_path):
    members = {f"{n}.png": encoded(Image.new("RGB", (9, 7), (n, 99, 0))) for n in range(23)}
    listed = [(name, hashlib.sha256(content).hexdigest()) for name, content in members.items()]
    return ImageFiles(save_zip(tmp_path / "images.zip", members)), listed


@pytest.mark.parametrize("view", [0, 1])
def test_threads_change_neither_order_nor_bytes(images, view):
    alone, together = ([*read_batches(*images, 8, 4, view, threads)] for threads in (1, 3))
    assert [len(batch) for batch in together] == [4, 4, 4, 4, 4, 3]
    assert np.array_equal(np.concatenate(alone), np.concatenate(together))
    assert view or np.concatenate(together)[:, 0, 0, 0].tolist() == [*range(23)]


def test_decoding_runs_two_batches_ahead_on_several_threads(images, monkeypatch):
    begun, meeting, decode = (
        threading.Semaphore(0),
        threading.Barrier(3, timeout=60),
        batches.decode,
    )

    def meet_then_decode(*image):
        meeting.wait()
        begun.release()
        return decode(*image)

    monkeypatch.setattr(batches, "decode", meet_then_decode)
    reading = read_batches(*images, 8, 3, threads=3)
    next(reading)
    assert all(begun.acquire(timeout=60) for _ in range(9))
    reading.close()
    assert not begun.acquire(blocking=False)


def test_an_error_comes_at_its_turn(images):
    files, listed = images
    listed[5] = ("5.png", "another checksum")
    reading = read_batches(files, listed, 8, 4)
    next(reading)
    with pytest.raises(UserError, match=r"5\.png .* changed"):
        next(reading)
