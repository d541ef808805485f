"""The page that `tollgraph serve` shows."""

import base64
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from click.testing import CliRunner

from tests.reports.page import stores
from tests.reports.page.chromium import watched
from tests.server.conftest import listen, store  # noqa: F401
from tests.server.harness import as_protobuf, conversation, conversations
from tollgraph.cli.main import main
from tollgraph.profiles import filters
from tollgraph.reports.html import page
from tollgraph.server.access import Access
from tollgraph.server.live_page import MOST_WAITING, LivePage

# ruff: noqa: F811


def basic(text):
    return {"Authorization": f"Basic {base64.b64encode(text.encode()).decode()}"}


def test_a_browser_signs_in_sees_new_spans_and_filters_by_time(listen, browser):
    receiver = listen(access=Access(token="s3:cret"))
    address = f"http://127.0.0.1:{receiver.http_port}/"
    with watched(browser, http_credentials={"username": "anyone", "password": "s3:cret"}) as tab:
        tab.goto(address)
        assert "No traces yet" in tab.inner_text("main") and "TOLLGRAPH_TOKEN" in tab.inner_text("main")

        receiver.post(as_protobuf(conversations(3)), headers={"Authorization": "Bearer s3:cret"})
        response = tab.reload()
        assert "3 requests" in tab.inner_text(".eyebrow")
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]

        tab.fill("[name=since]", "2026-09-21T14:13:21")  # a second after the first
        with tab.expect_navigation():
            tab.press("[name=since]", "Enter")
        assert "2 requests" in tab.inner_text(".eyebrow")
        assert all(asked.startswith(address) for asked in tab.asked)


def test_the_form_and_the_empty_page_lead_a_reader_to_their_traces(listen, browser, tmp_path):
    address = f"http://127.0.0.1:{listen().http_port}"
    with browser.new_context() as context:  # not watched, since a 400 is an error in the console
        tab = context.new_page()
        tab.goto(f"{address}/?since=7d&until=soon#graph&class=simple")

        def show(since, until):
            tab.fill("[name=since]", since)
            tab.fill("[name=until]", until)
            with tab.expect_event("load"):
                tab.get_by_role("button", name="Show").click()
            return tab.inner_text("main")

        # Errors name the boxes, which take what they suggest. The same period is loaded anew.
        assert "Until: Cannot read 'soon' as a time." in show("7d", "soon")
        now = tab.get_attribute("[name=until]", "placeholder")
        assert "Since must be earlier than Until." in show("2999-01-01", now)

        with tab.expect_event("load"):
            tab.get_by_role("link", name="24 hours").click()
        assert tab.url.endswith("/?since=24h#class=simple")
        run, export, load = tab.locator("main pre").all_inner_texts()
        assert f"--otlp-endpoint {address} " in run and f"ENDPOINT={address}\n" in export
        assert "TOKEN" not in tab.inner_text("main")

        file = stores.write(tmp_path / "traces.json", stores.single_agent())
        words = [str(file) if word == "traces.jsonl" else word for word in shlex.split(load)]
        assert CliRunner().invoke(main, words[1:]).exit_code == 0
        message = show("", "2020-01-01")
        assert "The traces run from 2026-05-28" in message and "change Since or Until." in message


def test_the_page_needs_the_token(listen):
    receiver = listen(access=Access(token="s3cret"))

    for wrong in [{}, basic("s3cret"), basic("s3cret:"), basic(":s3cre"), {"Authorization": "Basic é"}]:
        refusal = receiver.ask("GET", "/", headers=wrong)
        assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, 'Basic realm="tollgraph"')
    assert (
        receiver.ask("GET", "/?since=x", headers=basic(":s3cret") | {"Host": "costs.example"}).status == 400
    )


@pytest.mark.parametrize(
    "host, status",
    [
        *[(host, 400) for host in ("localhost:4318", "LOCALHOST", "127.0.0.1:1", "[::1]:4318")],
        *[(host, 403) for host in ("site.example:4318", "127.0.0.1.example", "localhost.example", "[")],
    ],
)
def test_with_no_token_only_an_address_opens_the_page(listen, host, status):
    receiver = listen()
    answer = receiver.ask("GET", "/?since=%22%3E%3Cb%3Esoon", headers={"Host": host})

    assert answer.status == status
    assert (b"as a time" in answer.body) == (status == 400) and b"<b>soon" not in answer.body
    assert receiver.post(as_protobuf(conversation(0)), headers={"Host": "collector.example"}).status == 200


def test_a_page_is_drawn_again_only_when_its_requests_change(listen, monkeypatch):
    drawn = []

    def draw(contents, *_):
        drawn.append(contents.views[0].totals.requests)
        return f"{drawn[-1]} requests"

    def shown():
        return receiver.ask("GET", "/?since=100s").body

    monkeypatch.setattr(page, "to_html", draw)
    receiver, first_s = listen(), datetime(2026, 9, 21, 14, 13, 20, tzinfo=UTC)
    receiver.post(as_protobuf(conversations(3)))
    # The requests start a second apart, and the period reaches back 100 seconds from the clock.
    for clock_s, new_spans, expected in [
        (98, [], 3),
        (99, [], 3),
        (100.5, [], 2),
        (100.5, conversation(3), 3),
    ]:
        clock = type("Clock", (datetime,), {"now": lambda _, at=clock_s: first_s + timedelta(seconds=at)})
        monkeypatch.setattr(filters, "datetime", clock)
        receiver.post(as_protobuf(new_spans))
        assert shown() == shown() == f"{expected} requests".encode()
    assert drawn == [3, 2, 3]


def test_pages_are_made_one_at_a_time_while_spans_keep_arriving(listen, monkeypatch):
    release, threads = threading.Event(), set()

    def held(*_):
        threads.add(threading.get_ident())
        assert release.wait(60)
        return web.Response()

    monkeypatch.setattr(LivePage, "_render", held)
    receiver = listen()
    with ThreadPoolExecutor(MOST_WAITING + 1) as browsers:
        answers = as_completed([browsers.submit(receiver.ask, "GET", "/") for _ in range(MOST_WAITING + 1)])
        assert next(answers).result().status == 429
        assert receiver.post(as_protobuf(conversation(0))).status == 200
        release.set()
        assert [answer.result().status for answer in answers] == [200] * MOST_WAITING
    assert len(threads) == 1
