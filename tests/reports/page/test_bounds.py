"""The page's size, and what it folds to keep it."""

import tollgraph
from tests.reports.page import stores
from tests.reports.page.stores import Run
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.page import contents as page_analysis
from tollgraph.reports.html.page import to_html


def costly_name(number):
    """Each quote takes five bytes in HTML."""
    return f"{number} " + "\"' " * 99


def crowded(number):
    """A chain 14 deep, and 12 agents that each call all of 12 others."""
    chain = Run(costly_name(100))
    for depth in range(13):
        chain = Run(costly_name(101 + depth), children=[chain])
    leaves = [Run(costly_name(20 + n), [("large", 500 + n, 5)]) for n in range(12)]
    middle = [
        Run(costly_name(n), [(costly_name(n), 9, 9), ("large", 1_000 * n, 9)], leaves) for n in range(12)
    ]
    return Run("root", children=[chain, *middle]), {"class": costly_name(number)}


def test_a_crowded_store_is_folded_to_under_two_megabytes(tmp_path, monkeypatch):
    monkeypatch.setattr(page_analysis, "MOST_CLASSES", 2)
    (tmp_path / "tollgraph.toml").write_text(stores.CONFIG)
    profile = tollgraph.load(stores.write(tmp_path / "t.json", map(crowded, range(3)), 400 * 86_400))._profile
    page = page_analysis.build_page(profile, build_report(profile))
    view = page.views[0]

    assert (len(page.views), page.folded_classes) == (3, 1)
    assert (len(view.outline.agents), len(view.edges), len(view.timelines[0].rows)) == (16, 26, 40)
    assert (view.outline.all_edges, view.flame.folded_paths) == (171, 171 - 80)
    assert len(view.trend.points) <= 48
    html = to_html(page)
    assert "A request costs at least $" in html
    assert "1 more did not fit" in html and "91 paths are too small" in html

    most = page.model_copy(
        update={"views": [view, *page.views[1:] * 4], "classes": page.classes * 4, "folded_classes": 0}
    )
    html = to_html(most)
    classes = html.count("<template>")
    assert len(html.encode()) < 2_000_000
    assert 0 < classes < 8 and f"{8 - classes} more did not fit" in html
