"""Mermaid, DOT, SVG and folded stacks."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.reports.page.chromium import layout_faults
from tests.reports.page.stores import HOSTILE, INTACT
from tollgraph.cli.main import main
from tollgraph.reports.diagrams.diagram import Arrow, Box, Diagram
from tollgraph.reports.diagrams.layout import lay_out

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg, tag="text"):
    return [element.text for element in ElementTree.fromstring(svg).iter(SVG + tag)]


def from_mermaid(source):
    labels = re.findall(r'"([^"]*)"', source)
    lines = [line for label in labels for line in label.split("<br>")]
    assert not re.search(r"[<>`&\\*{$]|%%", "".join(lines))
    return [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), line) for line in lines]


@pytest.mark.parametrize("name", ["example", "sixty_agents", "no_prices", "hostile_names"])
def test_every_format_has_the_same_words(traces, name):
    svg, dot, mermaid = (traces(name).run("report", "--format", kind) for kind in ("svg", "dot", "mermaid"))
    drawn_by_graphviz = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot")
    *words, caption = texts(svg)

    assert sorted(text.replace("\xa0", " ") for text in texts(drawn_by_graphviz)) == sorted([*words, caption])
    assert sorted(from_mermaid(mermaid)) == sorted(words)


def test_names_stay_text_in_svg(traces, tab, tmp_path):
    traces("hostile_names").run("report", "--output", picture := tmp_path / "graph.svg")
    tab.goto(picture.as_uri())

    assert set(texts(picture.read_bytes(), "title")) > INTACT
    assert HOSTILE[3] in texts(picture.read_bytes())
    assert tab.locator("script, img, parsererror").count() == 0
    assert layout_faults(tab) == []


def test_folded_stacks_add_up_to_the_bill(traces):
    lines = traces("sixty_agents").run("report", "--format", "folded").splitlines()

    assert len(lines) == 60
    assert "lead;manager-0;worker-50 10000000" in lines  # 10 × 100,000 tokens × $10 per million
    bill = traces("sixty_agents").json("report")["totals"]["cost_usd"]
    assert sum(int(line.split()[-1]) for line in lines) == round(bill * 1e6)


def test_folded_stacks_keep_one_frame_for_each_name(traces):
    lines = traces("hostile_names").run("report", "--format", "folded").splitlines()

    assert sorted(line.count(";") for line in lines) == [0] + [1] * 6
    assert any(f"{HOSTILE[0]};{HOSTILE[3]} " in line for line in lines)


def test_without_prices_stacks_count_tokens_and_say_so(traces):
    result = CliRunner().invoke(
        main, ["report", "--store", str(traces("no_prices").store), "--format", "folded"]
    )

    assert result.stdout == "planner 1440\nplanner;research 12000\nplanner;writer 28800\n"
    assert "count tokens" in result.stderr


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--snapshot", "old.json"], "--format html"),
        (["--format", "html", "--snapshot", "old.json"], "Cannot read old.json"),
        (["--format", "svg", "--by", "day"], "--by"),
        (["--format", "html"], "No traces yet"),
    ],
)
def test_bad_input_is_explained(options, cause):
    result = CliRunner().invoke(main, ["report", *options])

    assert (result.exit_code, result.stdout, cause in result.stderr) == (2, "", True)


def test_the_readme_picture_is_the_example(traces):
    picture = Path(__file__).parents[3] / "docs" / "graph.svg"
    current = traces("example").run("report", "--format", "svg")

    assert texts(picture.read_bytes()) == texts(current), "run: make graph"


ENDS = st.integers(0, 7)


@given(
    st.lists(st.tuples(ENDS, ENDS, st.sampled_from(["handoff", "return", "loop"])), max_size=26, unique=True)
)
def test_any_graph_is_laid_out_with_arrows_the_right_way_and_nothing_overlapping(links):
    boxes = [Box(f"a{n}", "fast", ["agent" * (n % 3 + 1), "fast"], "") for n in range(8)]
    arrows = [Arrow(f"a{tail}", f"a{head}", kind, ["$1.00 · 10%"], 1 + tail) for tail, head, kind in links]
    layout = lay_out(Diagram(boxes, arrows, ""))
    places = {box.id: area for box, area in layout.boxes}

    def touches(point, area):
        return (
            abs(point.x - area.centre.x) < area.width / 2 + 3
            and abs(point.y - area.centre.y) < area.height / 2 + 3
        )

    for arrow, route in layout.arrows:
        assert touches(route.curve[0], places[arrow.tail]) and touches(route.tip, places[arrow.head])
    areas = [*places.values(), *(route.label for _, route in layout.arrows)]
    for index, one in enumerate(areas):
        assert one.width / 2 <= one.centre.x <= layout.width - one.width / 2
        for other in areas[:index]:
            apart_x = abs(one.centre.x - other.centre.x) + 1 >= (one.width + other.width) / 2
            assert apart_x or abs(one.centre.y - other.centre.y) + 1 >= (one.height + other.height) / 2
