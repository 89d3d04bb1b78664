"""report.html in headless Chromium, offline and as narrow as a phone."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from medtokenbudget.evaluation.claims import CLAIMS
from medtokenbudget.spreadsheets import read_csv

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed"),
]
CLEAR_PATCHES = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return [...pixels].filter((_, index) => index % 4 == 3).map(alpha => alpha == 0);
}"""


@pytest.fixture(scope="module")
def page(wide):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(error))
        page.on("requestfailed", lambda request: page.problems.append(request))
        page.goto((wide.results / "report.html").as_uri())
        yield page
        browser.close()


def test_it_needs_nothing_else_and_fits_a_phone(page):
    assert page.problems == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 13


def test_it_opens_with_the_computed_verdicts(page, wide):
    assert page.locator("h2").first.inner_text() == "The claims"
    computed = read_csv(wide.results / "claims.csv").groupby("claim")["verdict"].first()
    assert page.locator(".verdict").all_inner_texts() == computed[list(CLAIMS)].tolist()


def test_users_names_stay_text(page):
    assert page.locator("h1").inner_text().startswith("A_b #1 {$ <i>")
    assert page.get_by_role("cell", name="\\input{é}<script>").count() > 0
    assert (page.locator("script").count(), page.locator("i").count()) == (1, 0)


def test_the_slider_shows_what_was_kept_at_each_budget(page, wide):
    stored = wide.predictions("lats")
    gallery = page.locator(".gallery").first
    lats = gallery.locator(".tiles").first.locator("figure").nth(2)
    for position, budget in enumerate(["0.3", "0.5", "1.0"]):
        gallery.get_by_role("slider").fill(str(position))
        assert gallery.locator(".slider output").inner_text() == budget
        assert (
            lats.locator("canvas").evaluate(CLEAR_PATCHES) in stored[float(budget)].kept[0].tolist()
        )
    assert lats.inner_text().strip() == "LATS 100%"


@pytest.mark.parametrize(
    ("method", "label"), [("lats_early", "Early LATS"), ("tome", "ToMe"), ("Unlike", "Unlike")]
)
def test_a_second_slider_shows_the_patches_that_stay_whole_inside(page, wide, method, label):
    gallery = page.locator(".gallery").last
    tile = gallery.locator(".tiles").first.locator("figure", has_text=re.compile(rf"^\s*{label}"))
    for position, keep in enumerate([0.3, 0.5]):
        owners = wide.predictions(method)[keep].owners[0]
        whole = [[o >= 0 and row.count(o) == 1 for o in row] for row in owners.tolist()]
        gallery.get_by_role("slider").fill(str(position))
        assert tile.locator("canvas").evaluate(CLEAR_PATCHES) in whole
