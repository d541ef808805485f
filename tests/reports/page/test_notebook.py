import pickle

import tollgraph


def test_a_report_shows_the_page_in_a_frame_that_cannot_reach_the_notebook(traces, tab, tmp_path):
    source = traces("single_agent")
    report = tollgraph.load(source.store, config=source.config).report()
    (notebook := tmp_path / "notebook.html").write_text(
        f"<meta charset=utf-8>{report._repr_html_()}", "utf-8"
    )
    tab.goto(notebook.as_uri())
    frame = tab.frames[1]

    assert "$0.0106" in frame.inner_text("body")  # 955 + 100 tokens at $10 per million
    frame.click("nav a[href='#requests']")
    frame.get_by_role("button", name="Costliest").click()
    assert "$0.0111" in frame.inner_text("article.request:visible")
    assert frame.evaluate("origin") == "null"


def test_it_is_still_a_plain_result(traces):
    source = traces("single_agent")
    report = tollgraph.load(source.store, config=source.config).report()
    copy = pickle.loads(pickle.dumps(report))

    assert copy == report and copy._repr_html_() is None
    assert report.model_dump(mode="json") == source.json("report")
