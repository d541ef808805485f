"""The options that every command which reads traces shares."""

import functools
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import click

from tollgraph.api import InternalTraces
from tollgraph.cli.output import Command as Command
from tollgraph.cli.progress import progress_bar
from tollgraph.config.schema import load_config
from tollgraph.model.conventions import DEFAULT_STORE, STORE_VARIABLE
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.empty_message import DEMO_STORE
from tollgraph.profiles.filters import Filters, parse_moment
from tollgraph.profiles.loading import open_profile
from tollgraph.store.incoming import unread_files
from tollgraph.store.store import Store

_ONLY_LOOK = ("report", "request", "sql", "prices", "advise", "whatif")
# Their own arguments may be left out, so a path after them could be taken for one.
_NO_BARE_PATHS = ("compare", "diff", "retrace")

_store_option = click.option(
    "--store", metavar="PATH", help="The store. Default: $TOLLGRAPH_STORE, else ./.tollgraph."
)
_config_option = click.option(
    "--config", metavar="FILE", help="The config. Default: ./tollgraph.toml, if it exists."
)
_OPTIONS = [
    _store_option,
    _config_option,
    click.option("--since", metavar="WHEN", help="Requests from this age (7d, 24h) or UTC date on."),
    click.option("--until", metavar="WHEN", help="Requests before this age or UTC date."),
    click.option("--class", "request_class", metavar="NAME", help="Requests of one class."),
    click.option("--service", metavar="NAME", help="Requests that began in one service."),
    click.option("--variant", metavar="NAME", help="Requests of one variant."),
    click.option("--cluster", metavar="ADDRESS", help="Do the work on this Dask scheduler's workers."),
]
_paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...")
_traces_option = click.option(
    "--traces",
    metavar="PATH",
    multiple=True,
    help="Read trace files instead of the store, as a bare PATH does. Repeatable.",
)


@dataclass(frozen=True)
class Source:
    """Which traces the user asked about."""

    paths: tuple[str, ...] = ()
    store: str | None = None
    config: str | None = None
    since: str | None = None
    until: str | None = None
    request_class: str | None = None
    service: str | None = None
    variant: str | None = None
    cluster: str | None = None

    def open(self, *, strict: bool = False) -> InternalTraces:
        if self.paths and self.store:
            raise click.UsageError("Give trace files or --store, not both. To store files: tollgraph import")
        config = load_config(self.config)
        period = parse_moment(self.since), parse_moment(self.until)
        filters = Filters(*period, self.request_class, self.service, self.variant)
        with progress_bar("Reading") as progress:
            profile = open_profile(
                self.paths,
                self.store,
                config,
                filters,
                strict=strict,
                progress=progress,
                cluster=self.cluster,
            )
        return InternalTraces(profile)

    def command(self, name: str, *arguments: str) -> str:
        """Another command on the same traces, ready to paste."""
        words = ["tollgraph", name, *arguments]
        for path in self.paths:
            words += ["--traces", path] if name in _NO_BARE_PATHS else [path]
        for field in fields(self)[1:]:
            flag = "--class" if field.name == "request_class" else f"--{field.name}"
            if (value := getattr(self, field.name)) is not None and flag not in arguments:
                words += [flag, value]
        return shlex.join(words)

    def whereabouts(self) -> list[str]:
        """The options that find one of these requests again, on any later day."""
        options = {"--store": self.store, "--config": self.config, "--variant": self.variant}
        places = [*(("--traces", path) for path in self.paths), *options.items()]
        return [word for flag, value in places if value is not None for word in (flag, value)]


def _or_demo(source: Source) -> Source:
    """After `tollgraph demo`, and until there is a real store, commands that only look show the demo."""
    has_own = source.paths or source.store or os.environ.get(STORE_VARIABLE) or os.path.exists(DEFAULT_STORE)
    if has_own or click.get_current_context().info_name not in _ONLY_LOOK or not os.path.isdir(DEMO_STORE):
        return source
    click.echo(f"There are no traces in ./{DEFAULT_STORE} yet, so this is the demo.\n", err=True)
    return replace(source, store=DEMO_STORE)


def reads_traces(*, bare_paths: bool = True) -> Callable[[Command], Command]:
    """Gives a command its `source`. Paths follow the command's own arguments."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_source(**options: Any) -> Any:
            options["paths"] = options.get("paths", ()) + options.pop("traces")
            source = Source(**{field.name: options.pop(field.name) for field in fields(Source)})
            return command(source=_or_demo(source), **options)

        decorated: Command = with_source
        for option in reversed([*[_paths_argument] * bare_paths, _traces_option, *_OPTIONS]):
            decorated = option(decorated)
        return decorated

    return decorate


def changes_store(command: Command) -> Command:
    """Gives a command its `store`, which must exist, and its `config`."""

    @functools.wraps(command)
    def with_store(store: str | None, config: str | None, **options: Any) -> Any:
        opened = Store(store)
        if not (opened.check_format() or unread_files(opened)):
            raise TollgraphError(f"There is no store at {opened.location}. Name yours with --store.")
        return command(store=opened, config=load_config(config), **options)

    return _store_option(_config_option(with_store))
