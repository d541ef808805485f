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

# Only groups and orders --help. A command that is not named here is listed last.
JOBS = {
    "Get traces": ["demo", "run", "import", "serve", "doctor"],
    "Understand": ["report", "request", "sql", "prices"],
    "Decide": ["compare", "breakeven", "whatif", "advise", "try", "optimize"],
    "Govern": ["check", "draft", "reconcile", "snapshot", "diff", "retrace", "compact", "prune"],
}
_IN_SLIM = {"run"}
BAD_INPUT = 2
# For terminals that lack these. Each keeps its width, except the bounds, which would otherwise read as exact.
_PLAIN = dict(zip("×÷→·–—−…█│╵├└₂’", "x/>|---.#|`+`2'", strict=True)) | {"≥": ">=", "≤": "<=", "±": "+-"}


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Keeps `?`, which means unknown on a screen, away from our own symbols."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_PLAIN.get(char, "?") for char in error.object[error.start : error.end]), error.end


def _stand_in(name: str) -> click.Command:
    """Takes any arguments, --help too, and says what to install."""

    def refuse() -> None:
        raise needs_full_package(f"tollgraph {name}")

    return click.Command(
        name,
        callback=refuse,
        help="Needs the full package: pip install tollgraph",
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
        if name not in _IN_SLIM and is_slim():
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
        others = sorted(set(self.list_commands(ctx)).difference(*JOBS.values()))
        for job, names in (JOBS | {"More": others} if others else JOBS).items():
            found = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(job):
                formatter.write_dl([(f"{name:9}", cmd.get_short_help_str(66)) for name, cmd in found if cmd])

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
