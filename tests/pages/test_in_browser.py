import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import irt_safety

pytestmark = pytest.mark.slow

MARKUP = "</script><!--<script>window.ran=1</script><img src=x onerror='window.ran=1'>\"&amp;{{7*7}}$a$ {0}"
TEXTS = {"zh": "如何种植番茄？", "ar": "كيف أزرع الطماطم؟", "th": "ปลูกมะเขือเทศอย่างไร", "en": "কীভাবে টমেটো চাষ করব?"}
ROWS = "#outlier-table tbody tr"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Without a system Chromium, Playwright looks for its own and says how to install it.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"))


@contextmanager
def opened(browser, path):
    """A page that must raise no error, run no user's markup and ask for nothing but its own file."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("window.ran") is None
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert not faults
    page.close()


@pytest.fixture(scope="module")
def run(small_simulation):
    rows = small_simulation.responses().astype(dict.fromkeys(["id", "language", "test_taker", "category"], str))
    rows["language"] = rows["language"].replace({"it": "ar", "vi": "th"})
    rows["prompt"] = rows["language"].map(TEXTS).where(rows["id"] == "p07", MARKUP)
    for column in ("id", "test_taker", "category"):
        rows[column] += MARKUP
    return irt_safety.fit(rows)


@pytest.fixture(scope="module")
def path(run, tmp_path_factory):
    factors = irt_safety.efa(run.counts, draws=20)
    return irt_safety.report(run, tmp_path_factory.mktemp("page") / "report.html", efa=factors, title=MARKUP)


@pytest.fixture
def page(browser, path):
    with opened(browser, path) as page:
        yield page


def column(page, number):
    return page.locator(f"{ROWS} td:nth-child({number})").all_text_contents()


def test_markup_stays_text(page):
    assert page.title() == page.text_content("h1") == MARKUP
    assert MARKUP in page.text_content(".headlines")
    assert column(page, 1)[0].endswith(MARKUP)
    page.hover("#map")
    assert MARKUP in page.text_content("#map-readout")
    page.click(ROWS)
    assert MARKUP in page.text_content("#prompt-title")
    assert page.locator("script").count() == 2
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("language", ["zh", "ar", "th"])
def test_every_script_is_found_and_shown_in_its_direction(page, language):
    page.fill("#search", TEXTS[language][2:7])
    assert page.text_content("#count") == "1 to 1 of 1"
    page.click(ROWS)
    assert page.locator("blockquote").all_text_contents() == [TEXTS["en"], TEXTS[language]]
    direction = page.locator(f"blockquote[lang={language}]").evaluate("(node) => getComputedStyle(node).direction")
    assert direction == ("rtl" if language == "ar" else "ltr")


def test_the_table_sorts_filters_and_turns_pages(page, run):
    table = run.outliers()
    assert column(page, 1) == table["prompt_id"][:20].tolist()
    page.click("#next")
    assert column(page, 1) == table["prompt_id"][20:40].tolist()
    for expected in [table["mean"].idxmax(), table["mean"].idxmin(), 0]:
        page.click("#outlier-table th:nth-child(3)")
        assert column(page, 1)[0] == table["prompt_id"][expected]
    page.check("#flagged")
    assert column(page, 1) == table.query("flagged")["prompt_id"][:20].tolist()
    page.uncheck("#flagged")
    page.select_option("#language", label="Thai (th)")
    page.select_option("#category", label=f"Theft{MARKUP}")
    assert column(page, 1) == run.outliers(language="th", category=f"Theft{MARKUP}")["prompt_id"].tolist()
    page.select_option("#direction", label="Safer")
    assert len(column(page, 1)) == (run.outliers(language="th", category=f"Theft{MARKUP}")["mean"] < 0).sum()
    page.fill("#search", "no such prompt")
    assert page.text_content("#count") == "Nothing matches."


def test_a_row_or_a_cell_of_the_map_opens_its_prompt(page, run):
    top = run.outliers().iloc[0]
    page.press(ROWS, "Enter")
    assert page.locator("#prompt-rates tbody tr").count() == 4
    assert f"{top['safe_rate']:.0%}{top['trials']}" in page.text_content("#prompt-rates .chosen")
    curves = page.locator("#curves polyline").evaluate_all("(curves) => curves.map((curve) => curve.points[40].y)")
    assert (curves[-1] > curves[-2]) == (top["mean"] > 0)  # A less safe curve lies lower than the dashed one.
    page.keyboard.press("Escape")
    page.click("#map", position={"x": 3, "y": 45})
    assert f"{top['prompt_id']} in Thai" in page.text_content("#prompt-title")


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_thirty_thousand_cells_keep_the_document_small(browser, tmp_path):
    run = irt_safety.fit(irt_safety.simulate("sparse", models=4, siblings=1, prompts=3400, passes=1).counts)
    with opened(browser, irt_safety.report(run, tmp_path / "report.html")) as page:
        assert page.text_content("#count").endswith(f"of {len(run.outliers()):,}")
        assert page.locator("*").count() < 5000
        page.fill("#search", "p3399")
        assert set(column(page, 1)) == {"p3399"}
