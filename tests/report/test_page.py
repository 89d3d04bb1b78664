"""report.html in headless Chromium, offline and as narrow as a phone."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from medtokenbudget.report.html.page import render_page
from medtokenbudget.report.reproduction import Report
from medtokenbudget.report.results import files_of
from medtokenbudget.spreadsheets import read_csv

from support import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed"),
]
CLEAR_PATCHES = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return [...pixels].filter((_, index) => index % 4 == 3).map(alpha => alpha == 0);
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, file):
    page = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
    page.problems = []
    page.on("pageerror", lambda error: page.problems.append(error))
    page.on("requestfailed", lambda request: page.problems.append(request))
    page.goto(file.as_uri())
    return page


@pytest.fixture(scope="module")
def page(browser, wide):
    return opened(browser, wide.results / "report.html")


@pytest.fixture(scope="module", params=["ham10000", "bloodmnist", "isic2019"])
def real(browser, tmp_path_factory, request):
    """Committed results, which have verdicts and timings. Git holds none of their pictures."""
    file, folder = tmp_path_factory.mktemp("page") / "report.html", ROOT / "results" / request.param
    file.write_text(render_page(Report(files_of(folder)), [], None))
    return opened(browser, file), folder


def test_it_needs_nothing_else_and_fits_a_phone(page, real):
    for own in (page, real[0]):
        assert own.problems == []
        assert own.evaluate("document.documentElement.scrollWidth") == 360
        assert own.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_it_opens_with_one_model(real):
    page, folder = real
    best = page.locator(".best")
    assert best.bounding_box()["y"] < 700
    timed = (folder / "frontier.csv").exists()
    first = page.locator(".ranking .swatch").first.inner_text()
    assert best.inner_text().startswith("Recommended: " if timed else first)
    assert page.locator("header img").count() == timed
    saves_work = Report(files_of(folder)).within is not None
    assert ("none saves time" in page.locator("body").inner_text()) != saves_work


def test_it_gives_the_computed_verdicts(real):
    page, folder = real
    tested = read_csv(folder / "claims.csv").dropna(subset="mean")
    computed = tested.groupby("claim", sort=False)["verdict"].first()
    assert page.locator(".verdict").all_inner_texts() == computed.tolist()


def test_the_contents_lead_to_every_section(page):
    links = page.locator("nav a").all()
    reached = [page.locator(link.get_attribute("href") + " h2").inner_text() for link in links]
    assert reached == page.locator("section h2").all_inner_texts()
    assert reached == [link.inner_text() for link in links]


def test_terms_are_explained_once_and_where_they_first_appear(page):
    terms = page.locator(".terms dt").all_inner_texts()
    assert len(terms) == len(set(terms))
    assert "Macro F1." in page.locator("header dt").all_inner_texts()


def test_on_a_phone_the_method_stays_in_sight(page):
    table = page.locator("section", has_text="Every method, with intervals").locator(".scrolls")
    assert table.first.evaluate("box => (box.scrollLeft = 200, box.scrollLeft)") > 0
    assert table.locator("td").first.bounding_box()["x"] >= 0
    expect(table.first.locator("xpath=preceding-sibling::span")).to_contain_text("Scroll")


def test_in_print_no_column_is_cut_and_photographs_stay(browser, wide):
    page = opened(browser, wide.results / "report.html")
    page.set_viewport_size({"width": 718, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    edges = "[...document.querySelectorAll('table')].map(t => t.getBoundingClientRect().right)"
    assert max(page.evaluate(edges)) <= 718
    assert b"/DCTDecode" in page.pdf(print_background=False)  # a JPEG


def test_after_back_the_pictures_agree_with_the_slider(browser, wide):
    page = opened(browser, wide.results / "report.html")
    slider = page.get_by_role("slider").first
    slider.fill("1")
    page.goto("about:blank")
    page.go_back()
    budget = slider.get_attribute("data-budgets").split()[int(slider.input_value())]
    expect(page.locator(".slider output").first).to_have_text(budget)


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
    assert lats.inner_text().strip().startswith("LATS 100%")


def test_an_example_names_its_true_and_its_predicted_class(page, wide):
    gallery = page.locator(".gallery").first
    gallery.get_by_role("slider").fill("0")
    row = int(re.search(r"row (\d+)", gallery.locator("h3").first.inner_text())[1])
    true = read_csv(wide.root / "data/labels.csv")["label"][row]
    index = read_csv(wide.results / "predictions.csv").query(
        f"protocol == 'strict' and row == {row}"
    )
    predicted = Report(wide.files).main.class_names[int(index["lats/42"].item())]
    tiles = gallery.locator(".tiles").first
    assert tiles.locator("b").inner_text() == true
    assert (
        tiles.locator(".answer").first.inner_text()
        == f"{'✓' if true == predicted else '✗'} {predicted}"
    )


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
