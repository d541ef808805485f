"""Gaps planted between the model server's ledger and the traces of real clients."""

import itertools
import random
from datetime import UTC, datetime

import anthropic
import httpx2
import openai
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased

import tollgraph
from examples.model_server import ModelServer, Reply, Usage
from tests.support import invoices
from tests.support.invoices import MINI, SONNET, Charge, gaps_of, saved, usd
from tollgraph.tracer.provider import tracer

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
DAYS = 2  # the test may run at midnight
FEE_USD = 0.37


def reply(prompt):
    size = random.Random(prompt.last).randint
    return Reply("Done", tokens=Usage(size(9_000, 20_000), size(200, 900), size(0, 5_000)))


@pytest.fixture(scope="module", params=[1, 0.8], ids=["all traced", "sampled"])
def books(request, tmp_path_factory):
    """The traces, and the ledger's attempts by what became of them.

    The untraced service is well beyond the sample's margin of error, inside which no method could find it.
    """
    store, attempts = tmp_path_factory.mktemp("store"), {"traced": [], "sampling": [], "untraced": []}
    with ModelServer(reply) as server, pytest.MonkeyPatch.context() as patch:
        claude = anthropic.Anthropic(
            base_url=server.url, api_key="none", http_client=httpx2.Client(verify=False)
        )
        gpt = openai.OpenAI(
            base_url=f"{server.url}/v1", api_key="none", http_client=httpx2.Client(verify=False)
        )

        def ask(text):
            messages = [{"role": "user", "content": text}]
            claude.messages.create(model=SONNET, max_tokens=9, messages=messages)
            gpt.chat.completions.create(model=MINI, messages=messages)
            return server.ledger[-2:]

        for number in range(20):
            attempts["untraced"] += ask(f"nightly {number}")
        tollgraph.instrument(store=store)
        patch.setattr(tracer(), "sampler", TraceIdRatioBased(request.param))
        patch.setattr(tracer().id_generator, "_random", random.Random(1))
        for number in range(50):
            with tollgraph.request("chat"):
                is_kept = trace.get_current_span().get_span_context().trace_flags.sampled
                attempts["traced" if is_kept else "sampling"] += ask(f"chat {number}")
        tollgraph.uninstrument()
        claude.close(), gpt.close()
    assert bool(attempts["sampling"]) == (request.param < 1)
    return tollgraph.load(store), attempts


@pytest.mark.parametrize(("untraced", "discount", "fee"), list(itertools.product([False, True], repeat=3)))
def test_each_gap_is_named_within_1_percent(books, tmp_path, untraced, discount, fee):
    traces, attempts = books
    charges = {
        fate: [
            Charge(
                TODAY,
                a.model,
                (a.input_tokens - a.cache_read_tokens, a.output_tokens, a.cache_read_tokens, 0),
                project="nightly" if fate == "untraced" else "chat",
                share=0.85 if discount else 1,
            )
            for a in made
            if untraced or fate != "untraced"
        ]
        for fate, made in attempts.items()
    }
    every = [charge for some in charges.values() for charge in some]
    claude, gpt = ([charge for charge in every if charge.model == model] for model in (SONNET, MINI))
    reports = [
        invoices.anthropic_costs(claude, FEE_USD * fee, DAYS),
        invoices.anthropic_usage(claude, DAYS),
        invoices.openai_costs(gpt, 0, DAYS),
        invoices.openai_usage(gpt, DAYS),
    ]
    found = traces.reconcile(*saved(tmp_path, *reports))

    planted = {
        "untraced": usd(charges["untraced"]),
        "sampling": usd(charges["sampling"]),
        "rate": -usd(charges["traced"]) * 0.15 / 0.85 * discount,
        "fees": FEE_USD * fee,
    }
    assert gaps_of(found) == pytest.approx(
        {reason: cost for reason, cost in planted.items() if cost}, rel=0.01
    )
    assert found.invoice_usd == pytest.approx(usd(every) + planted["fees"])
    assert found.traced_share == pytest.approx(usd(charges["traced"]) / found.invoice_usd)
    assert [line.split("  #")[0] for line in found.config_lines] == ["discount = 0.15"] * discount
    assert any("nightly" in note for note in found.warnings) == untraced
