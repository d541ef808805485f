"""The `tollgraph` command: finds a subcommand, and turns known errors into messages and exit codes."""

import codecs
import importlib
import io
import keyword
import pkgutil
import sys
from typing import Any

import click

from tollgraph.cli import commands
from tollgraph.model.errors import TollgraphError, did_you_mean, is_slim, needs_full_package

# What --help lists. Importing each command for its first line would take over a second.
JOBS = {
    "Get traces": {
        "demo": "Load a recorded example and show its report.",
        "run": "Trace a Python app and its child processes, unchanged.",
        "import": "Store traces from files, Phoenix, Langfuse or LangSmith.",
        "serve": "Receive spans over OTLP, by HTTP and gRPC, into the store.",
        "doctor": "Say how far the data can be trusted, and what is instrumented.",
    },
    "Understand": {
        "report": "Show the bill by handoff, content and cause.",
        "request": "Show one request as a tree, with each run's cost and cause.",
        "sql": "Query the profile with DuckDB SQL.",
        "prices": "Show the rate that each model resolved to, and why.",
    },
    "Decide": {
        "compare": "Compare variants with a baseline, in cost and in quality.",
        "breakeven": "Say whether the graph beats one strong call, and what would.",
        "whatif": "Reprice the recorded requests with changes applied.",
        "advise": "Rank what to fix by what it would save.",
        "try": "Run your app with and without a change, and see if it holds.",
        "optimize": "Search for the cheapest design of your app that is as good.",
    },
    "Govern": {
        "check": "Check the budgets in tollgraph.toml.",
        "draft": "Draft budgets and contracts from the traffic so far.",
        "reconcile": "Explain how an invoice differs from the traces.",
        "snapshot": "Save the bill to a small file, to commit and diff against later.",
        "diff": "Explain the change between two bills.",
        "retrace": "Rerun representative tasks, diff, check, and write the review.",
        "compact": "Merge the store's small files, and drop repeated spans.",
        "prune": "Delete old traces from the store.",
    },
}
_IN_SLIM = {"run"}
_NEEDS_FULL = "Needs the full package: pip install tollgraph"
BAD_INPUT = 2
# For terminals that lack these. Each keeps its width, except the bounds, which would otherwise read as exact.
_PLAIN = dict(zip("×÷→·–—−…█│╵├└₂’", "x/>|---.#|`+`2'", strict=True)) | {"≥": ">=", "≤": "<=", "±": "+-"}


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Keeps `?`, which means unknown on a screen, away from our own symbols."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_PLAIN.get(char, "?") for char in error.object[error.start : error.end]), error.end


def _is_missing(name: str) -> bool:
    return name not in _IN_SLIM and is_slim()


def _stand_in(name: str) -> click.Command:
    """Takes any arguments, --help too, and says what to install."""

    def refuse() -> None:
        raise needs_full_package(f"tollgraph {name}")

    return click.Command(
        name,
        callback=refuse,
        help=_NEEDS_FULL,
        add_help_option=False,
        context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
    )


def _show_version(ctx: click.Context, _option: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        from importlib.metadata import version

        package = "tollgraph-slim" if is_slim() else "tollgraph"
        click.echo(f"{package}, version {version(package)}")
        ctx.exit()


class Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        if _is_missing(name):
            return _stand_in(name)
        module = f"{name}_" if keyword.iskeyword(name) else name
        command: click.Command = importlib.import_module(f"{commands.__name__}.{module}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing and (hint := did_you_mean(args[0], names)):
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, summaries in JOBS.items():
            rows = [
                (f"{name:9}", _NEEDS_FULL if _is_missing(name) else text) for name, text in summaries.items()
            ]
            with formatter.section(job):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TollgraphError as error:
            message = "".join(c if c.isprintable() or c == "\n" else "?" for c in str(error))
            click.echo(message, err=True)
            ctx.exit(BAD_INPUT)
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise click.Abort from None
            raise


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)
def main() -> None:
    """What each handoff between your LLM agents costs, and why."""
    codecs.register_error("tollgraph", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="tollgraph")
