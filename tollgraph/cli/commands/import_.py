"""`tollgraph import`: store traces from files, or from another tool's server."""

import shlex
from collections.abc import Callable
from contextlib import nullcontext
from datetime import UTC, datetime

import click

from tollgraph.analysis.gaps import counted
from tollgraph.cli.progress import progress_bar
from tollgraph.config.schema import load_config
from tollgraph.ingest.apis.source import TraceServer
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.cluster import Cluster
from tollgraph.profiles.filters import parse_moment
from tollgraph.store.compaction import tidy
from tollgraph.store.imports.files import ImportSummary, import_paths
from tollgraph.store.store import Store


@click.command("import")
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--traces", metavar="PATH", multiple=True, help="Another way to give a PATH. Repeatable.")
@click.option(
    "--from",
    "server",
    type=click.Choice(["phoenix", "langfuse", "langsmith"], case_sensitive=False),
    help="Pull from this kind of server. PATH is then its URL.",
)
@click.option("--since", metavar="TIME", help="With --from: a date, a time, or an age such as 7d.")
@click.option("--until", metavar="TIME", help="With --from: where to stop. Default: now.")
@click.option("--project", metavar="NAME", help="With --from phoenix or langsmith: one project.")
@click.option("--strict", is_flag=True, help="Fail, and store nothing, if anything is damaged.")
@click.option("--store", "location", metavar="PATH", help="Default: $TOLLGRAPH_STORE, or .tollgraph.")
@click.option("--config", "config_path", metavar="FILE", help="Default: ./tollgraph.toml, if there is one.")
@click.option("--cluster", metavar="ADDRESS", help="Read the files on this Dask scheduler's workers.")
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def command(
    paths: tuple[str, ...],
    traces: tuple[str, ...],
    server: str | None,
    since: str | None,
    until: str | None,
    project: str | None,
    strict: bool,
    location: str | None,
    config_path: str | None,
    cluster: str | None,
    output_format: str,
) -> None:
    """Store traces from files, Phoenix, Langfuse or LangSmith.

    PATH is a file, a folder, a glob, or - for standard input. Formats are recognised by content: OTLP,
    Jaeger, Tempo, Zipkin, Phoenix, Langfuse, LangSmith, MLflow, the console exporter, the logs of Claude
    Code, Codex and Bedrock, and tables of calls in CSV, JSON Lines or Parquet, plain or with gzip or zstd.
    Importing the same spans again counts nothing twice.

    \b
    tollgraph import traces/ 'logs/*.jsonl.gz'
    tollgraph import --from phoenix http://localhost:6006 --since 7d
    """
    if not (paths := paths + traces):
        raise click.UsageError("Missing argument 'PATH...'.")
    if server is None and (since or until or project):
        raise click.UsageError("--since, --until and --project need --from. Filter files when you report.")
    if server and len(paths) > 1:
        raise click.UsageError("--from takes one URL.")
    if server and cluster:
        raise click.UsageError("--cluster is for files. A pull with --from runs on this machine.")
    store, config = Store(location), load_config(config_path)
    if server is None:
        with Cluster(cluster) if cluster else nullcontext() as workers, progress_bar("Importing") as progress:
            summary = import_paths(paths, store, config, strict=strict, progress=progress, executor=workers)
    else:
        from tollgraph.ingest.apis.langfuse import Langfuse
        from tollgraph.ingest.apis.langsmith import LangSmith
        from tollgraph.ingest.apis.phoenix import Phoenix
        from tollgraph.store.imports.pulling import pull

        kinds: dict[str, Callable[[str, str | None], TraceServer]]
        kinds = {"phoenix": Phoenix, "langfuse": Langfuse, "langsmith": LangSmith}
        source = kinds[server](paths[0], project)
        start, end = parse_moment(since), parse_moment(until)
        if start and start >= (end or datetime.now(UTC)):
            raise TollgraphError("The period is empty: --since must be earlier than --until, and than now.")
        with progress_bar("Pulling", "spans") as progress:
            summary = pull(
                source,
                store,
                config,
                since=start,
                until=end,
                period_name=f"{since} {until}",
                strict=strict,
                progress=progress,
            )

    tidy(store, config)
    for warning in summary.warnings:
        click.echo(warning, err=True)
    if output_format == "json":
        click.echo(summary.model_dump_json(indent=2))
    else:
        click.echo(_sentence(summary, paths[0] if server else counted(summary.files, "file"), store.location))
        if summary.spans or summary.already_stored:
            click.echo(f"Next: tollgraph report{f' --store {shlex.quote(location)}' if location else ''}")


def _sentence(summary: ImportSummary, origin: str, location: str) -> str:
    skipped = f" Skipped {summary.skipped:,} unreadable." if summary.skipped else ""
    known = (
        f" {counted(summary.already_stored, 'span', 'was/were')} there already."
        if summary.already_stored
        else ""
    )
    return (
        f"Imported {counted(summary.spans, 'span')} ({summary.calls:,} of model calls) "
        f"from {origin} into {location}.{known}{skipped}"
    )
