import functools
import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tests.reports.page import chromium, stores
from tollgraph.cli.main import main

EXAMPLE_CONFIG = '[contracts."billing -> policy"]\nmax_rounds = 1\n'


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running in this thread, which other tests' asyncio.run would refuse."""
    sync_api = pytest.importorskip("playwright.sync_api")
    if chromium.EXECUTABLE is None:
        pytest.skip("needs Chromium on PATH")
    with sync_api.sync_playwright() as playwright, chromium.launch(playwright) as running:
        yield running


@pytest.fixture
def tab(browser):
    """For files. It may ask for nothing but those."""
    with chromium.watched(browser) as opened:
        yield opened
        assert [address for address in opened.asked if not address.startswith("file:")] == []


def _tollgraph(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="session")
def traces(tmp_path_factory):
    """The example, or a shape from `stores`, stored once; with its commands' output made once too."""

    @functools.cache
    def named(name):
        folder = tmp_path_factory.mktemp(name)
        store, config, snapshot = folder / "store", folder / "config.toml", folder / "snapshot.json"
        config.write_text(stores.CONFIG + EXAMPLE_CONFIG * (name == "example"))

        @functools.cache
        def run(*arguments):
            return _tollgraph(*arguments, "--store", store, "--config", config)

        def as_json(*arguments):
            return json.loads(run(*arguments, "--format", "json"))

        @functools.cache
        def page():
            extra = []
            if name == "example":
                run("snapshot", snapshot, "--class", "simple")
                extra = ["--snapshot", snapshot]
            run("report", "--output", folder / "page.html", *extra)
            return folder / "page.html"

        if name == "example":
            _tollgraph("demo", "--store", store)
        else:
            run("import", stores.write(folder / "traces.json", getattr(stores, name)()))
        return SimpleNamespace(
            store=store, config=config, snapshot=snapshot, run=run, json=as_json, page=page
        )

    return named
