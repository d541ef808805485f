from pathlib import Path

import pytest

from examples.model_server import ModelServer, Reply, Usage

# A call reads and writes 1,000 tokens, so it costs a cent on `large` and a fifth of one on the others.
PRICES = {"large": 5, "small": 1, "sloppy": 1, "picky": 1, "referee": 1}


def _answer(prompt):
    """Any agent repeats the last word that it is given. `sloppy` gets odd numbers wrong."""
    word = prompt.last.split()[-1]
    if prompt.agent == "planner":
        word = "plan"
    elif prompt.model == "sloppy" and int(word) % 2:
        word = "dunno"
    elif prompt.model == "picky" and int(word) % 4 == 0:
        return Reply("This model cannot take that.", status=400)
    return Reply(word, tokens=Usage(1_000, 1_000))


@pytest.fixture
def provider(recording, monkeypatch):
    tables = (f"[models.{name}]\ninput = {usd}\noutput = {usd}\n" for name, usd in PRICES.items())
    Path("tollgraph.toml").write_text("".join(tables))
    with ModelServer(_answer) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        server.billed_usd = lambda: sum(
            (call.input_tokens + call.output_tokens) * PRICES[call.model] / 1e6 for call in server.ledger
        )
        yield server
