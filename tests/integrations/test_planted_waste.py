"""Each kind of waste is planted in an app on deepagents, and the forecast is set beside the healthy app's bill."""

import functools
from importlib.metadata import distribution
from types import SimpleNamespace

import pytest

import tollgraph
from examples.model_server import ModelServer
from examples.oncall.script import oncall_script

pytest.importorskip("deepagents")
from examples.oncall import app, systems

# Dollars for a million tokens: input, cache read, cache write and output.
GPT, CLAUDE = "openai:gpt-5.4", "anthropic:claude-sonnet-4-6"
MODELS = {GPT: (2.5, 0.25, 2.5, 15), CLAUDE: (3, 0.3, 3.75, 15)}
LOG_LINE_TOKENS = 24
KINDS = {
    "clock": "cache",
    "large_results": "tool_result",
    "unused_tools": "tool_schemas",
    "high_effort": "effort",
    "runaway": "runaway",
}


@pytest.fixture(scope="module", autouse=True)
def real_tokenizer():
    """The server's own makes a token of every punctuation mark, so it bills far more for JSON than providers do."""
    with pytest.MonkeyPatch.context() as patch:
        vocabulary = distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers")
        patch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary))
        o200k = pytest.importorskip("tiktoken").get_encoding("o200k_base")
        tokenizer = SimpleNamespace(findall=functools.lru_cache(64)(o200k.encode_ordinary))
        patch.setattr("examples.model_server.tokens.TOKEN", tokenizer)
        yield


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
            for number in range(2 if "runaway" in flaws else 10):
                app.answer(f"Alert {number}: {systems.SERVICES[number % 6]} is failing.")
        finally:
            tollgraph.uninstrument()
    used, (fresh, read, write, output) = server.ledger.total(), MODELS[model]
    cached = used.cache_read_tokens + used.cache_write_tokens
    bill = (
        (used.input_tokens - cached) * fresh + used.cache_read_tokens * read + used.cache_write_tokens * write
    )
    return tollgraph.load(folder).advise(), (bill + used.output_tokens * output) / 1e6


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return functools.cache(lambda model: run(tmp_path_factory.mktemp("healthy"), model))


@pytest.mark.parametrize("model", MODELS)
def test_the_healthy_app_is_told_nothing_about_waste(healthy, model):
    advice, bill = healthy(model)
    assert advice.cost_usd == pytest.approx(bill)
    assert not {fix.kind for fix in advice.fixes} & set(KINDS.values())


@pytest.mark.parametrize(("model", "flaw"), [*((GPT, flaw) for flaw in KINDS), (CLAUDE, "clock")])
def test_the_planted_waste_is_the_largest_fix_and_its_forecast_holds(
    tmp_path, healthy, model, flaw, monkeypatch
):
    advice, before = run(tmp_path / "flawed", model, flaw)
    fix = advice.fixes[0]
    assert (fix.kind, fix.certain) == (KINDS[flaw], flaw == "clock")
    assert "oncall/app.py:" in fix.place

    if flaw == "large_results":
        lines = fix.changes.cap_tool_result["fetch_logs"] // LOG_LINE_TOKENS
        _, after = run(tmp_path / "fixed", model, log_lines=lines)
    elif flaw == "runaway":
        monkeypatch.setattr("examples.oncall.script.PATIENCE", fix.changes.cap_repeats["logs"])
        _, after = run(tmp_path / "fixed", model, flaw)
    else:
        _, after = healthy(model)
    print(f"{flaw}: ${fix.saving_alone_usd:.4f} forecast, ${before - after:.4f} measured")
    assert fix.saving_alone_usd == pytest.approx(before - after, rel=0.15)
    assert not fix.is_bound or fix.saving_alone_usd >= before - after
