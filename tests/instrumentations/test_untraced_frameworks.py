import importlib
import sys
from types import ModuleType

import tollgraph
from tests.support.governed_traffic import call
from tollgraph.instrumentations.status import library_statuses


def test_the_report_names_an_imported_framework_until_its_agents_are_marked(recording, monkeypatch):
    call()
    monkeypatch.setitem(sys.modules, "dspy.predict", ModuleType("dspy.predict"))
    call()
    with tollgraph.agent("marked"):
        call()

    [gap] = (gap for gap in recording.traces().doctor().gaps if gap.kind == "untraced")
    assert gap.count == 1
    assert "dspy" in gap.problem
    assert "@tollgraph.agent around each module's forward" in gap.fix
    assert str(gap) in recording.report().warnings


def test_doctor_names_an_installed_framework_and_the_way_to_trace_it(tmp_path, monkeypatch):
    assert "dspy" not in {status.distribution for status in library_statuses()}
    (folder := tmp_path / "dspy-3.5.1.dist-info").mkdir()
    (folder / "METADATA").write_text("Version: 3.5.1")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.invalidate_caches()

    [status] = (status for status in library_statuses() if status.distribution == "dspy")
    assert (status.version, status.can_instrument) == ("3.5.1", False)
    assert "@tollgraph.agent" in status.problem
