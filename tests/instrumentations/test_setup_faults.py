import importlib
import sys
from pathlib import Path

import pytest

import tollgraph
from tests.support.recording import Recording
from tollgraph.instrumentations import status
from tollgraph.instrumentations.libraries import LIBRARIES


@pytest.mark.parametrize("config", ["[models", "classes = 3\nmodels = 4", "keep_attributes = 1", "\0\xff"])
def test_a_broken_config_gives_one_warning(caplog, config):
    Path("tollgraph.toml").write_text(config)
    tollgraph.instrument()
    with tollgraph.agent("triage"):
        pass
    tollgraph.uninstrument()

    assert len(caplog.records) == 1
    assert [span.name for span in Recording(".tollgraph").spans()] == ["invoke_agent triage"]


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Installs a release of a supported library that has only these files."""

    def install(distribution, version, files):
        metadata = {f"{distribution.replace('-', '_')}-{version}.dist-info/METADATA": f"Version: {version}"}
        for name, source in (files | metadata).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(source)
        importlib.invalidate_caches()

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] == "openfloor"]:
            del sys.modules[name]

    real = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "openfloor"}
    forget()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    yield install
    forget()
    sys.modules.update(real)


def status_of(distribution, monkeypatch, **options):
    monkeypatch.setattr(status, "LIBRARIES", [row for row in LIBRARIES if row.distribution == distribution])
    return status.library_statuses(**options)[0]


MOVED = {
    "method": ({"openfloor/__init__.py": "from . import agent", "openfloor/agent.py": ""}, "BotAgent"),
    "module": ({"openfloor/__init__.py": ""}, "no module openfloor.agent"),
}


@pytest.mark.parametrize(("files", "cause"), MOVED.values(), ids=MOVED)
def test_a_moved_hook_gives_one_warning_and_a_probe_finds_it(
    release, recording, caplog, monkeypatch, files, cause
):
    release("openfloor", "9.0", files)
    importlib.import_module("openfloor")

    [warning] = caplog.messages
    assert "openfloor" in warning and cause in warning
    assert status_of("openfloor", monkeypatch) == ("openfloor", "9.0", None, False)
    assert cause in status_of("openfloor", monkeypatch, probe=True).problem


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("print('noise', end='')", None),
        ("raise RuntimeError('no')", "it cannot be imported (RuntimeError: no)"),
        ("import os; os._exit(3)", "importing it ended Python with status 3"),
    ],
)
def test_a_probe_imports_the_library_apart(release, monkeypatch, source, problem):
    agent = "class BotAgent:\n    def process_envelope(self): ..."
    release("openfloor", "9.0", {"openfloor/__init__.py": source, "openfloor/agent.py": agent})

    assert status_of("openfloor", monkeypatch, probe=True) == ("openfloor", "9.0", problem, True)
    assert "openfloor" not in sys.modules


def test_an_old_release_is_named_without_importing_it(release, monkeypatch):
    release("mcp", "1.9.4", {})

    assert status_of("mcp", monkeypatch).problem == "too old: upgrade to 1.19 or later"


def test_a_library_that_is_not_installed_says_so(monkeypatch):
    monkeypatch.setattr(status, "LIBRARIES", [LIBRARIES[0]._replace(distribution="no-such-library")])

    [row] = status.library_statuses(probe=True)
    assert (row.version, row.problem, row.can_instrument) == (None, "not installed", False)
