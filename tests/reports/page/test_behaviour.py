"""What the page does under a reader's hands: addresses, sliders, the edge panel, a phone and paper."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.reports.page.chromium import LAPTOP, PHONE, watched
from tests.reports.page.reading import says
from tollgraph.cli.main import main

BROKEN_WORDS = Path(__file__).with_name("broken_words.js").read_text()
SMALL_LAPTOP, PAPER = {"width": 1024, "height": 640}, {"width": 703, "height": 1_000}


@pytest.fixture(scope="module")
def shared_tab(browser):
    with watched(browser) as opened:
        yield opened


@pytest.fixture
def tab(shared_tab, traces):
    """The example. Loading it is slow, so it stays open until a test changes the address."""
    shared_tab.set_viewport_size(LAPTOP)
    shared_tab.emulate_media(media="screen")
    if shared_tab.url != (address := traces("example").page().as_uri()):
        shared_tab.goto(address)
    shared_tab.evaluate("scrollTo(0, 0)")
    return shared_tab


def on_screen(locator):
    return locator.evaluate(
        """element => {
            const box = element.getBoundingClientRect();
            return box.top >= -1 && box.left >= 0 && box.bottom <= innerHeight + 1 && box.right <= innerWidth;
        }"""
    )


def arrow(tab, name):
    return tab.locator(f'.arrow[aria-label^="{name}:"]')


def panel(tab, name):
    tab.select_option("#edge", label=name)
    return tab.locator(".edge:visible")


def test_back_and_forward_move_between_sections(tab):
    sections = tab.eval_on_selector_all("main section", "all => all.map(section => section.id)")
    assert tab.eval_on_selector_all("nav a:visible", "all => all.map(a => a.hash.slice(1))") == sections

    for section in ("graph", "breakeven"):
        tab.click(f"nav a[href='#{section}']")
        assert tab.url.endswith(f"page.html#{section}")
    for move, section in [(tab.go_back, "graph"), (tab.go_back, "summary"), (tab.go_forward, "graph")]:
        move()
        tab.wait_for_function(
            "id => Math.abs(document.getElementById(id).getBoundingClientRect().top) < 100", arg=section
        )


def test_the_class_outlasts_a_reload_and_travels_in_a_link(tab):
    tab.select_option("#class", label="complex")
    tab.click("nav a[href='#requests']")
    link = tab.url
    tab.reload()
    assert "of class complex" in tab.inner_text("h1") and tab.input_value("#class") == "complex"
    tab.go_back()
    tab.go_back()
    assert "of class" not in tab.inner_text("h1") and tab.input_value("#class") == ""

    tab.goto("about:blank")
    tab.goto(link)
    assert "of class complex" in tab.inner_text("h1") and on_screen(tab.locator("#requests h2"))
    tab.goto(link.replace("#requests", "#%22]").replace("complex", "gone"))
    assert "of class" not in tab.inner_text("h1")


def test_the_verdict_and_the_shaded_area_follow_the_sliders(tab):
    # Output costs α × (1 − f + f × r), and breaks even at f = (α − 1) ÷ α(1 − r).
    for alpha, f, r, verdict, condition in [
        (2, 0.3, 0.1, "dearer: 1.46×", "must write at least 56%"),
        (2, 0.8, 0.1, "cheaper: 0.56×", "stays so while other models write more than 56%"),
        (0.95, 1, 1.15, "dearer: 1.09×", "must write at most 35%"),
        (0.95, 0.1, 1.15, "cheaper: 0.964×", "stays so while other models write less than 35%"),
        (10, 0.946, 0.05, "dearer: 1.01×", "at least 94.7%"),
        (4, 0.9, 0.5, "dearer: 2.2×", "No share breaks even: the best is 2×"),
        (0.8, 0.5, 1, "cheaper: 0.8×", "No share makes it dearer"),
        (15, 0.99, 0, "cheaper: 0.15×", "more than 93%"),
    ]:
        for name, value in {"alpha": alpha, "f": f, "r": r}.items():
            tab.fill(f"#{name}", str(value))
        assert verdict in tab.inner_text(".outcome") and condition in tab.inner_text(".outcome")
        is_shaded = tab.eval_on_selector(
            ".curve .hollow",
            """marker => document.querySelector("polygon.cheaper")
                .isPointInFill(new DOMPoint(marker.cx.baseVal.value, marker.cy.baseVal.value + 0.01))""",
        )
        assert is_shaded == verdict.startswith("cheaper"), (alpha, f, r)


def test_the_curve_shows_at_any_price_and_the_sliders_open_with_room(tab):
    tab.click(".reset")
    for slider in ("#alpha", "#r"):
        assert tab.eval_on_selector(slider, "s => +s.min < +s.value && +s.value < 0.7 * s.max")
    for r in (None, "0", "1", "1.15", "2"):
        if r:
            tab.fill("#r", r)
        curve = tab.locator(".curve .border").evaluate("line => line.getBBox().height")
        assert curve > 140, r  # f from 0 to 100% is 158 high


def test_loop_cost_on_an_edge_that_does_not_loop_is_explained(tab, traces):
    edge = next(edge for edge in traces("example").json("report")["edges"] if edge["callee"] == "billing")
    details = panel(tab, "supervisor → billing")
    key = details.locator(".key", has_text="loops").inner_text()

    assert edge["loop_rate"] == 0 and "%" not in key and says(key, edge["causes"]["loops"])
    assert "billing's part in loops on other edges" in details.inner_text()
    assert "on other edges" not in panel(tab, "billing → policy").inner_text()


def test_a_sample_gives_both_costs_and_a_command_that_opens_it(tab):
    sample = panel(tab, "supervisor → drafter").locator(".sample").last
    words = shlex.split(sample.locator("code").inner_text())
    request = json.loads(CliRunner().invoke(main, [*words[1:], "--format", "json"]).stdout)
    here, whole = sample.inner_text().split("on this edge")

    assert says(here, sum(run["cost_usd"] for run in request["runs"] if run["agent"] == "drafter"))
    assert says(whole, request["cost_usd"])


def test_advice_on_branches_goes_only_to_those_branches(tab):
    advice = "start only the agents that it needs"
    callees = ["triage", "billing", "shipping", "account", "drafter"]
    advised = [callee for callee in callees if advice in panel(tab, f"supervisor → {callee}").inner_text()]

    assert advised == ["billing", "shipping", "account"]


def test_on_a_small_laptop_enter_shows_the_details_and_focus_covers_nothing(tab):
    tab.set_viewport_size(SMALL_LAPTOP)
    edge = arrow(tab, "supervisor → drafter")
    edge.press("Enter")
    assert on_screen(tab.locator(".edge:visible h3")) and on_screen(tab.locator(".edge:visible .facts"))
    assert edge.locator("rect").evaluate("label => getComputedStyle(label).strokeWidth") == "2.5px"

    edge = arrow(tab, "billing → policy")
    edge.locator("rect").click(force=True)
    assert edge.evaluate("g => g.matches(':focus') && getComputedStyle(g).outlineStyle") == "none"


def test_on_a_phone_labels_can_be_read_and_the_selected_edge_stays_in_view(tab):
    tab.set_viewport_size(PHONE)
    size = "text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"
    assert tab.locator(".arrow text").first.evaluate(size) > 10.5

    for name in ("billing → policy", "supervisor → triage", "account → knowledge"):
        tab.get_by_role("button", name="Show it all").click()
        assert tab.locator(".graph").bounding_box()["width"] < PHONE["width"]
        tab.select_option("#edge", label=name)
        tab.get_by_role("button", name="Enlarge").click()
        label = arrow(tab, name).locator("rect").bounding_box()
        assert 0 < label["x"] < PHONE["width"] - label["width"], name


def test_no_word_breaks_on_a_phone_or_on_paper(tab):
    for viewport, media in [(PHONE, "screen"), (PHONE | {"width": 340}, "screen"), (PAPER, "print")]:
        tab.set_viewport_size(viewport)
        tab.emulate_media(media=media)
        assert tab.evaluate(BROKEN_WORDS) == [], viewport


def test_the_printed_flame_graph_gives_every_amount(tab):
    tab.click('.frame [title^="billing"]')  # Zooming in on screen hides nothing on paper.
    tab.set_viewport_size(PAPER)
    tab.emulate_media(media="print")
    bars = tab.eval_on_selector_all(
        ".frame > button",
        """bars => bars.map(({ children: [name, amount] }) => [
            `${name.textContent} ${amount.textContent}`,
            amount.checkVisibility() && amount.scrollWidth <= amount.clientWidth,
        ])""",
    )
    listed = tab.locator("#paths .printed:visible").inner_text()

    assert len(bars) == 11 and sum(is_legible for _, is_legible in bars) >= 7
    assert [text for text, is_legible in bars if not is_legible and text not in listed] == []
