"""The HTML page, in Chromium."""

import re
import shutil
from dataclasses import replace

import pytest

from dpverify.base.results import Row, Slot, SlotTable
from dpverify.report import render
from dpverify.report.escape import visible

# Each piece of text's colour, with the first opaque background behind it.
COLOURS = """() => [...document.querySelectorAll("body *")]
  .filter(node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim()))
  .map(node => {
    let behind = node;
    while (getComputedStyle(behind).backgroundColor.startsWith("rgba")) behind = behind.parentElement;
    return [getComputedStyle(node).color, getComputedStyle(behind).backgroundColor];
  })"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report from a file. The page may load nothing else, and may log nothing."""
    page = browser.new_page(offline=True)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    file = tmp_path / "report.html"

    def show(report):
        file.write_text(render(report, "html"), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert events == [file.as_uri()]


def luminance(colour):
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_a_refutation(show, red):
    page = show(red)
    assert page.locator(".fault").count() == 1
    assert page.locator(".source .marked > *").all_inner_texts() == ["42", "    (dpCopy to from dpWord tail))"]
    assert page.locator("figure.expected .slot").all_inner_texts() == ["0", "2", "mass", "1", "+0", "+0", "3"]
    assert page.locator("figure.found .slot").all_inner_texts() == ["0", "2", "mass", "1", "mass", "+0", ""]
    expected, found = (page.locator(f"figure.{side}").bounding_box() for side in ("expected", "found"))
    assert expected["y"] == found["y"] and expected["x"] + expected["width"] < found["x"]
    assert page.locator(".commands li").all_inner_texts() == ["copy row[0] <- leaf[1]", "copy row[1] <- leaf[3]"]
    assert page.locator(".call").inner_text() == "dpverify trace spread\n  --k 3"
    assert page.locator(".map td").all_inner_texts() == ["·", "·", "·", "·", "", "✕"]
    assert page.locator(".map .shown").get_attribute("title") == "k=3, owners=2: fails"
    page.locator(".properties a").first.click()
    assert page.locator(":target h2").inner_text().startswith("row[1] is padding")


def test_marks_differ_by_more_than_colour(show, red):
    page = show(red)
    shape = """node => [getComputedStyle(node).borderStyle, getComputedStyle(node, "::after").content,
                        getComputedStyle(node).backgroundImage != "none"].join()"""
    marks = ("ok", "padding", "lost", "doubled", "wrong")
    assert len({page.locator(f"figure.found .{mark}").first.evaluate(shape) for mark in marks}) == len(marks)


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
@pytest.mark.parametrize("name", ["red", "model"])
def test_all_text_can_be_read(show, name, request, scheme, dark):
    page = show(request.getfixturevalue(name))
    page.emulate_media(color_scheme=scheme)
    assert (luminance(page.evaluate("getComputedStyle(document.body).backgroundColor")) < 0.1) == dark
    for pair in page.evaluate(COLOURS):
        low, high = sorted(map(luminance, pair))
        assert (high + 0.05) / (low + 0.05) >= 4.5, pair


def test_a_window_of_large_sizes_fits_a_phone(show, red):
    slots = tuple(Slot(str(2**40 + index), str(2**40 + index)) for index in range(SlotTable.SLOTS))
    layout = SlotTable("Large", tuple(Row(f"owner {n}", slots, 10**9, True) for n in range(SlotTable.ROWS)), 4088)
    result = replace(red.results[1], counterexample=replace(red.results[1].counterexample, layout=layout))
    page = show(replace(red, results=(result,)))
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("figure.found th[scope=col]").first.inner_text() == "1000000000"
    assert "4088 more rows" in page.locator(".fault").inner_text()


def test_a_green_run(show, green):
    page = show(green)
    assert page.title() == "dpverify: proved"
    for told in ("One owner each.", "k 1..64, owners 1..16", "dpoOwns", "The total mass is positive.", "not counted"):
        assert page.locator("main").inner_text().count(told) >= 1
    assert page.locator(".fault").count() == 0


def test_text_stays_text(show, hostile, awkward):
    page = show(hostile)
    assert page.locator("script, b:not(.legend b)").count() == 0
    assert page.locator(".fault h2").inner_text() == visible(awkward)
    assert page.locator(".source td").inner_text() == "</td><script>alert(1)</script> ``` \\x07"


def test_the_model_is_drawn_with_the_origin_marked(show, model):
    page = show(model)
    assert page.locator(".fault .module.marked").inner_text() == "down_proj\n✕ mm, forward, rank 0"
    assert page.locator(".fault .on-path > * > summary").all_inner_texts() == ["model", "layers", "31", "mlp"]
    assert page.locator(".fault .run > * > summary").all_inner_texts() == ["0..30 ×31", "32..125 ×94"]
    assert page.locator(".undecided .module.marked").inner_text() == "lm_head\n? sort, backward, rank 5"
    inside = page.locator(".fault .run").first.get_by_text("input_layernorm")
    assert not inside.is_visible()
    page.locator(".fault .run summary").first.click()
    assert inside.is_visible()
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    box = page.locator(".fault .module.marked").bounding_box()
    assert box["x"] + box["width"] <= 375


def test_the_text_of_an_origin_stays_text(show, hostile_origin, awkward):
    page = show(hostile_origin)
    assert page.locator("script, b:not(.legend b)").count() == 0
    assert page.locator(".fault .consequence").inner_text() == visible(awkward)
    assert page.locator(".fault .marked summary").inner_text().startswith(visible(awkward))
    assert page.locator(".fault .run").inner_text() == "<b>0..<b>8 ×9"
