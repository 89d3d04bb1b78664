import pytest

from medtokenbudget.report.html.page import render_page
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import files_of
from medtokenbudget.report.summary import Summary
from medtokenbudget.report.table import with_interval

from support import ROOT


@pytest.fixture(scope="module")
def report():
    return Report(files_of(ROOT / "results/ham10000"))


@pytest.mark.parametrize(
    ("ids", "names", "said"),
    [
        (90, 0, "Every image has a lesion or patient id, and no such id is in two splits."),
        (89, 0, "images that share a lesion or patient id (89 of 90 have one). One lesion"),
        (0, 40, "only for identical files and for 40 images whose names"),
        (0, 0, "checked only for identical files. One lesion"),
    ],
)
def test_it_claims_of_the_splits_only_what_was_checked(report, ids, names, said):
    report.provenance["leakage_check"] = {"ids": ids, "names": names, "images": 90}
    text = Summary(report).sections()[0].text
    assert said in text
    assert ("may have images in two splits" in text) == (ids < 90)


def test_without_a_record_of_the_check_the_page_claims_nothing(report):
    report.provenance["leakage_check"] = None
    page = render_page(report, [], None)
    assert "did not record a check of its splits" in page
    assert "is in two splits" not in page


def test_a_stored_interval_without_width_is_not_shown():
    assert with_interval({"mean": 100, "low": 100, "high": 100}, sign="-") == "100.0"
