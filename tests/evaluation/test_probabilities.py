import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import rankdata

from medtokenbudget.errors import UserError
from medtokenbudget.evaluation.probabilities import (
    ReportedSet,
    read_probabilities,
    shortened,
    write_probabilities,
)


def softmaxes(spread, *shape):
    logits = np.random.default_rng(0).normal(0, spread, shape)
    return softmax(logits, axis=-1).astype(np.float32)


# From a model that knows nothing, whose values crowd, to one whose values reach 0 and 1.
@pytest.mark.parametrize("spread", [1e-6, 1e-4, 0.01, 3, 100])
def test_shortening_keeps_every_order_that_a_measure_reads(spread):
    exact = softmaxes(spread, 5000, 4)
    exact[:50] = exact[50:100]
    short = shortened(exact)
    assert (rankdata(short, axis=0) == rankdata(exact, axis=0)).all()
    assert (short.argmax(1) == exact.argmax(1)).all()
    assert short == pytest.approx(exact, rel=2**-14, abs=1e-38)


def test_a_small_set_is_kept_exactly(tmp_path):
    rows, exact = np.arange(999), softmaxes(3, 2, 999, 8)
    write_probabilities(tmp_path / "file", {"paper": ReportedSet(rows, rows, rows, {"a": exact})})
    assert (read_probabilities(tmp_path / "file")["paper"].probabilities["a"] == exact).all()


def test_the_file_is_small_and_the_same_bytes_in_any_order(tmp_path):
    rows, exact = np.arange(2000), softmaxes(3, 2, 3, 2000, 8)
    files = tmp_path / "one", tmp_path / "other"
    for file, order in zip(files, ([0, 1], [1, 0]), strict=True):
        by_method = {["lats", "rows"][index]: exact[index] for index in order}
        write_probabilities(file, {"strict": ReportedSet(rows, rows // 2, rows // 400, by_method)})
    assert files[0].read_bytes() == files[1].read_bytes()
    assert 8 * files[0].stat().st_size / exact.size < 21  # bits for a probability

    (found,) = read_probabilities(files[0]).values()
    assert (found.groups == rows // 2).all()
    assert found.probabilities["rows"] == pytest.approx(exact[1], rel=2**-14)
    files[0].write_bytes(files[0].read_bytes()[:-100])
    with pytest.raises(UserError, match="is damaged"):
        read_probabilities(files[0])
