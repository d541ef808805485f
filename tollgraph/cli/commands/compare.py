import click

from tollgraph.analysis.baseline.compare import Comparison
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.reports.document import Document, next_steps
from tollgraph.reports.screens.compare import compare_screen


def screen(comparison: Comparison, source: Source) -> Document:
    baseline = comparison.baseline
    dearest = max(comparison.variants, key=lambda variant: variant.ratios.cost.value or 0).name
    against = [] if baseline == BASELINE_VARIANT else ["--baseline", baseline]
    steps = [source.command("compare", baseline, dearest)] if len(comparison.variants) > 1 else []
    is_rollout = any(variant.rollout for variant in comparison.variants)
    steps.append(
        source.command(
            "report" if is_rollout else "breakeven", "--variant", dearest, *([] if is_rollout else against)
        )
    )
    return [*compare_screen(comparison), next_steps(*steps)]


@click.command()
@click.argument("baseline", default=BASELINE_VARIANT)
@click.argument("variants", nargs=-1, metavar="[VARIANT]...")
@click.option(
    "--results",
    metavar="FILE",
    help="Outcomes as CSV or JSON Lines: `passed`, by trace_id or by task and variant.",
)
@click.option(
    "--router",
    "routers",
    metavar="AGENT",
    multiple=True,
    help="An agent that only routes. Default: any named router.",
)
@click.option("--keep-unfair", is_flag=True, help="Keep pairs whose sides had different domain tools.")
@reads_traces(bare_paths=False)
@writes()
def command(
    source: Source,
    output: Output,
    baseline: str,
    variants: tuple[str, ...],
    results: str | None,
    routers: tuple[str, ...],
    keep_unfair: bool,
) -> None:
    """Compare variants with a baseline, in cost and in quality.

    With no VARIANT, compares all of them with BASELINE (default: baseline). To record both sides, label
    requests with tollgraph.request(task=..., variant=...), or run a file of tasks with `input` and `expected`:

    \b
      import tollgraph
      one_call = tollgraph.single_call("claude-opus-5-5", "Answer briefly.")
      tollgraph.run_variants(
          "tasks.jsonl", {"baseline": one_call, "graph": my_graph},
          judge=tollgraph.contains, max_cost_usd=5,
      )

    If the graph has tools, a fair baseline needs them too: tollgraph.single_agent(model, tools).
    """
    comparison = source.open().compare(
        baseline, variants, results=results, routers=routers, keep_unfair=keep_unfair
    )
    output.show(comparison, lambda: screen(comparison, source))
    if output.format == "json":
        output.warn(comparison.warnings)
