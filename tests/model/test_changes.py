import subprocess
import sys

from tollgraph.cli.commands.whatif import command
from tollgraph.model.changes import KINDS, Changes


def test_changes_written_as_options_read_back_the_same():
    changes = Changes.given(
        move={"a": "small"},
        drop=["b"],
        cap_payload={"a:b": 1_200_000},
        remove_loops={"a:b": 1, "a:c": 0.5},
        cache_prefix={"a": None, "c": 2_000},
        prices_on="2026-06-08",
    )
    parsed = command.make_context("whatif", list(changes.options())).params
    assert Changes.given(**{field: parsed[field] for field in KINDS}) == changes


def test_an_edge_needs_no_pydantic():
    script = "import sys, tollgraph.model.edge; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
