"""The page in Chromium, against the JSON that the commands give."""

import pytest

from tests.reports.page.chromium import LAPTOP, PHONE, layout_faults
from tests.reports.page.reading import facts, rows, says
from tests.reports.page.stores import INTACT

EDGE_FACTS = {
    "Self cost": "cost_usd",
    "Cumulative": "cumulative_cost_usd",
    "Handoffs": "handoffs",
    "Calls": "calls",
    "Tokens in": "input_tokens",
    "Tokens out": "output_tokens",
    "Fan-out": "fan_out",
    "Loop rate": "loop_rate",
    "Escalation rate": "escalation_rate",
    "Payload growth": "payload_growth",
    "Retry rate": "retry_rate",
}


@pytest.fixture
def example(traces, tab):
    tab.goto(traces("example").page().as_uri())
    return traces("example")


def shown_edge(tab):
    return tab.locator(".edge:visible")


@pytest.mark.parametrize("name", [None, "simple", "typical", "complex"])
def test_each_class_redraws_every_view(example, tab, name):
    only = ("--class", name) if name else ()
    report = example.json("report", *only)
    totals = report["totals"]
    tab.select_option("#class", label="complex")
    tab.select_option("#class", label=name or "All requests")

    tiles = facts(tab.locator(".tiles"))
    assert says(tiles["Per request"], totals["cost_per_request_usd"]["mean"])
    assert says(tiles["Per month"], report["monthly_cost_usd"])
    assert says(tiles["Bill"], totals["cost_usd"])
    low, high = tiles["Against a single call"].split("–")
    assert says(low, report["baseline"]["low"]) and says(high, report["baseline"]["high"])
    assert "single call" not in tab.inner_text("h1") and "very roughly" in tab.inner_text("#summary")

    causes = {row[0].split()[0].replace("-", "_"): row[2] for row in rows(tab.locator(".causes"))}
    assert causes.keys() == {cause for cause, usd in report["causes"].items() if usd}
    assert all(says(text, report["causes"][cause]) for cause, text in causes.items())

    for edge in report["edges"]:
        title = f"{edge['caller']} → {edge['callee']}"
        tab.locator(f'.arrow[aria-label^="{title}:"] rect').click(force=True)
        assert shown_edge(tab).locator("h3").inner_text() == title
        shown = facts(shown_edge(tab).locator(".facts"))
        assert [label for label, key in EDGE_FACTS.items() if not says(shown[label], edge[key])] == []
        cost = rows(shown_edge(tab).locator(".spreads"))[0]
        assert says(cost[1], edge["cost_per_handoff_usd"]["p50"])
        assert says(cost[2], edge["cost_per_handoff_usd"]["p95"])

    billing = next(edge for edge in report["edges"] if edge["callee"] == "billing")
    assert says(tab.get_attribute('.frame [title^="billing"]', "title"), billing["cumulative_cost_usd"])

    for kind in ("costliest", "typical"):
        request = example.json("request", kind, *only)
        tab.get_by_role("button", name=kind).click()
        calls = [call for run in request["runs"] for call in run["own_calls"]]
        assert request["id"] in tab.inner_text("article.request:visible")
        timeline = rows(tab.locator(".timeline:visible"))
        assert all(says(row[5], call["cost_usd"]) for row, call in zip(timeline, calls, strict=True))

    assert says(facts(tab.locator(".curve .facts"))["α, volume"], report["baseline"]["alpha"])
    tab.click("summary")
    assert sum(int(row[1]) for row in rows(tab.locator("details"))) == totals["requests"]


def test_contract_growth_and_days_match_their_commands(example, tab):
    fixes, report = example.json("advise")["fixes"], example.json("report", "--by", "day")

    tab.select_option("#edge", label="billing → policy")
    (contract,) = report["contracts"]
    details = shown_edge(tab).inner_text()
    assert f"Broken in {contract['broken']['handoffs']} of {contract['handoffs']} handoffs" in details
    assert "max_rounds = 1" in details
    assert next(fix["title"] for fix in fixes if fix["callee"] == "policy") in details
    assert shown_edge(tab).locator("a").first.get_attribute("href").startswith("https://traces.example/")

    steps = [step for path in report["flow"]["growth"] for step in path["steps"]]
    growth = zip(rows(tab.locator(".growth")), steps, strict=True)
    assert steps and all(says(row[2], step["input_tokens"]) for row, step in growth)
    days = zip(rows(tab.locator("details")), report["grouping"]["groups"], strict=True)
    assert all(says(row[2], day["cost_usd"] / day["requests"]) for row, day in days)


def test_the_waterfall_leads_from_the_snapshot_to_the_bill(example, tab):
    report = example.json("report")
    simple = next(row for row in report["classes"] if row["name"] == "simple")
    first, *parts, last = rows(tab.locator(".waterfall"))

    assert says(first[2], simple["cost_usd"]) and says(last[2], report["totals"]["cost_usd"])
    steps = [float(row[2].replace("−", "-").replace("$", "")) for row in parts]
    assert sum(steps) == pytest.approx(report["totals"]["cost_usd"] - simple["cost_usd"], abs=0.02)
    assert parts[0][0] == "traffic"


def test_widths_follow_cost_and_a_loop_leads_back(example, tab):
    edges = example.json("report")["edges"]
    widths = tab.eval_on_selector_all(
        ".handoff path:first-of-type", "a => a.map(p => +p.getAttribute('stroke-width'))"
    )

    assert widths[1] / widths[0] == pytest.approx(edges[1]["cost_usd"] / edges[0]["cost_usd"], abs=0.01)
    assert tab.locator(".arrow.loop title").all_text_contents() == ["policy → billing"]
    frame, whole = (tab.locator(f'.frame [title^="{name}"]').bounding_box() for name in ("billing", "All"))
    share = edges[0]["cumulative_cost_usd"] / sum(edge["cost_usd"] for edge in edges)
    assert frame["width"] / whole["width"] == pytest.approx(share, abs=0.005)


def test_it_works_by_keyboard(example, tab):
    def tab_to(selector):
        for _ in range(60):
            tab.keyboard.press("Tab")
            if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#class")
    tab.keyboard.press("ArrowDown")
    assert "of class" in tab.inner_text("h1")
    tab_to('[aria-label^="billing → policy"]')
    tab.keyboard.press("Enter")
    assert shown_edge(tab).locator("h3").inner_text() == "billing → policy"
    tab_to('[title^="billing"]')
    tab.keyboard.press("Enter")
    assert tab.inner_text("#frame").startswith("billing: $")
    assert not tab.is_visible('.frame [title^="drafter"]')
    tab_to(".switch button + button")
    tab.keyboard.press("Space")
    assert "The costliest request" in tab.inner_text("article.request:visible")
    tab_to("#f")
    tab.keyboard.press("End")
    assert tab.inner_text("[for=f] output") == "100%"
    tab.press("nav a[href='#trust']", "Enter")
    assert tab.evaluate("document.activeElement.id") == "trust"
    assert 0 <= tab.locator("#trust h2").bounding_box()["y"] < 200


def test_break_even(traces, tab):
    tab.goto(traces("variants").page().as_uri())
    even, shown = traces("variants").json("breakeven"), facts(tab.locator(".curve .facts"))

    assert "(measured baseline)" in tab.inner_text("#summary h2")
    assert says(tab.inner_text("#breakeven .lead"), even["cost_ratio"])
    assert says(shown["f, share"], even["f"]) and says(shown["f*, break-even"], even["f_star"])
    assert tab.locator(".curve .whisker").count() == 1
    tab.get_by_role("link", name="Variants").click()
    assert tab.url.endswith("#variants") and tab.evaluate("document.activeElement.id") == "variants"

    before = tab.inner_text(".outcome")
    for name, value in {"alpha": "4", "f": "0.5", "r": "0.2"}.items():
        tab.fill(f"#{name}", value)
    # 4 × (0.5 + 0.5 × 0.2), and 3 ÷ (4 × 0.8)
    assert "2.4×" in tab.inner_text(".outcome") and "94%" in tab.inner_text(".outcome")
    tab.click(".reset")
    assert tab.inner_text(".outcome") == before


def test_a_large_graph_says_how_much_is_shown(traces, tab):
    tab.goto(traces("sixty_agents").page().as_uri())
    agents = {row["name"]: row["cost_usd"] for row in traces("sixty_agents").json("report")["agents"]}
    drawn = tab.locator(".box:not(.user, .folded) title").all_text_contents()
    share = sum(agents[name] for name in drawn) / sum(agents.values())

    assert {"lead", "manager-0", "worker-50"} < set(drawn)
    assert "16 of 60 agents" in tab.inner_text("#graph .lead")
    assert f"{share:.0%} of the bill" in tab.inner_text("#graph .lead")
    assert "44 more agents" in tab.text_content(".box.folded")
    assert rows(tab.locator(".timeline:visible"))[-1][0] == "20 cheaper rows"

    assert not tab.is_visible(".zoom")
    tab.set_viewport_size(PHONE)
    assert tab.locator(".graph").bounding_box()["width"] > 2 * PHONE["width"]


def test_unknown_cost_is_never_shown_as_zero(traces, tab):
    tab.goto(traces("no_prices").page().as_uri())

    assert tab.inner_text("h1") == "The cost is not known: the calls have no price."
    assert "36 calls to my-finetune have no price" in tab.inner_text("#trust")
    assert "$" not in tab.text_content("main").replace("cost above $0", "")
    assert "28,800 tokens · 68%" in tab.text_content(".graph")


def test_names_stay_text(traces, tab):
    tab.goto(traces("hostile_names").page().as_uri())

    assert set(tab.locator(".box title").all_text_contents()) > INTACT
    for index in range(3):
        tab.select_option("#class", index=index)
        assert tab.locator("img, main script").count() == 0
        assert "{{ 7*7 }}" in tab.text_content(".flame")


def test_the_policy_stops_what_escaping_would_miss(traces, browser, tmp_path):
    intruder = "<main><script>document.title = 'ran'</script><p id='p' style='display: none'>seen</p>"
    page = tmp_path / "page.html"
    page.write_bytes(traces("single_agent").page().read_bytes().replace(b"<main>", intruder.encode()))
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto(page.as_uri())

        assert tab.title() != "ran" and tab.is_visible("#p")


@pytest.mark.parametrize(
    "name", ["example", "single_agent", "sixty_agents", "no_prices", "hostile_names", "variants"]
)
def test_no_label_overlaps_or_is_clipped(traces, tab, name):
    tab.goto(traces(name).page().as_uri())
    for viewport, media in [
        (LAPTOP, "screen"),
        (PHONE, "screen"),
        ({"width": 703, "height": 1_000}, "print"),
    ]:
        tab.set_viewport_size(viewport)
        tab.emulate_media(media=media)
        assert layout_faults(tab) == [], (viewport, media)


def test_the_layout_check_sees_faults(traces, tab):
    tab.goto(traces("single_agent").page().as_uri())
    tab.eval_on_selector(".box.frontier text", "text => text.setAttribute('dy', 15)")
    tab.eval_on_selector(".box.user text", "text => text.setAttribute('dx', -40)")

    assert {fault.partition(":")[0] for fault in layout_faults(tab)} == {"overlap", "sticks out"}
