"""Each kind of waste is planted in an app on deepagents, and the forecast is set beside the healthy app's bill."""

import pytest

import tollgraph
from examples.model_server import ModelServer
from examples.oncall.script import oncall_script

pytest.importorskip("deepagents")
from examples.oncall import app, systems

# Dollars for a million tokens: input, cache read, cache write and output.
MODELS = {"openai:gpt-5.4": (2.5, 0.25, 2.5, 15), "anthropic:claude-sonnet-4-6": (3, 0.3, 3.75, 15)}
KINDS = {
    "clock": "cache",
    "large_results": "tool_result",
    "unused_tools": "tool_schemas",
    "high_effort": "effort",
    "runaway": "runaway",
}


def run(folder, model, *flaws, log_lines=None):
    """The advice, and what the server's ledger comes to."""
    with pytest.MonkeyPatch.context() as patch, ModelServer(oncall_script, strict_caching=True) as server:
        for provider, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
            patch.setenv(f"{provider}_BASE_URL", server.url + path)
            patch.setenv(f"{provider}_API_KEY", "none")
        patch.setattr(app, "flaws", set(flaws))
        patch.setattr(app, "model", model)
        if log_lines:
            patch.setattr(app, "log_lines", lambda *given: systems.log_lines(*given[:2], log_lines))
        tollgraph.instrument(store=folder)
        try:
            for number in range(4 if "runaway" in flaws else 12):
                app.answer(f"Alert {number}: {systems.SERVICES[number % 6]} is failing.")
        finally:
            tollgraph.uninstrument()
    used, (fresh, read, write, output) = server.ledger.total(), MODELS[model]
    cached = used.cache_read_tokens + used.cache_write_tokens
    bill = (
        (used.input_tokens - cached) * fresh + used.cache_read_tokens * read + used.cache_write_tokens * write
    )
    return tollgraph.load(store=folder).advise(), (bill + used.output_tokens * output) / 1e6


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param


def test_the_healthy_app_is_told_nothing_about_waste(tmp_path, model):
    advice, bill = run(tmp_path, model)
    assert advice.cost_usd == pytest.approx(bill)
    assert [fix.kind for fix in advice.fixes if fix.kind != "model"] == []


@pytest.mark.parametrize("flaw", KINDS)
def test_the_planted_waste_is_the_largest_fix_and_its_forecast_holds(tmp_path, model, flaw, monkeypatch):
    advice, before = run(tmp_path / "flawed", model, flaw)
    fix = advice.fixes[0]
    assert (fix.kind, fix.certain) == (KINDS[flaw], flaw == "clock")
    assert fix.place.startswith("examples/oncall/app.py:") or "app.py:" in fix.place

    if flaw == "large_results":
        # A line of the log is 24 tokens.
        _, after = run(tmp_path / "fixed", model, log_lines=fix.changes.cap_tool_result["fetch_logs"] // 24)
    elif flaw == "runaway":
        monkeypatch.setattr("examples.oncall.script.PATIENCE", fix.changes.cap_repeats["logs"])
        _, after = run(tmp_path / "fixed", model, flaw)
    else:
        _, after = run(tmp_path / "fixed", model)
    print(flaw, model, fix.saving_alone_usd, before - after, before / after, [f.kind for f in advice.fixes])
    assert fix.saving_alone_usd == pytest.approx(before - after, rel=0.15)
    assert not fix.is_bound or fix.saving_alone_usd >= before - after
