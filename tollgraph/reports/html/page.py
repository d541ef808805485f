"""The page as one HTML file. Templates draw it all; the script only switches, selects and runs the sliders."""

import base64
import functools
import hashlib
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.page.contents import Page
from tollgraph.analysis.page.trimmed_graph import amount_of, is_floor_of
from tollgraph.analysis.savings.remedy import NO_RISK
from tollgraph.model.causes import CAUSES
from tollgraph.reports import content_phrases, numbers, phrases
from tollgraph.reports.diagrams import diagram, layout, svg
from tollgraph.reports.diagrams.text import shorten
from tollgraph.reports.html import charts, wording
from tollgraph.reports.screens import cache_lines, compare, diff

MOST_BYTES = 2_000_000
_MOST_CHARACTERS = 400
_STYLES = ("theme.css", "page.css", "charts.css", "content.css")
_SCRIPTS = ("breakeven.js", "page.js")


def _static(names: tuple[str, ...]) -> str:
    folder = Path(__file__).with_name("static")
    return "".join((folder / name).read_text(encoding="utf-8") for name in names)


@functools.cache
def _assets() -> tuple[str, str]:
    colours = "".join(f".fill.{name}{{--colour:{cause.colour}}}" for name, cause in CAUSES.items())
    return svg.stylesheet() + _static(_STYLES) + colours + charts.size_rules(), _static(_SCRIPTS)


def security_policy(*, live: bool = False) -> str:
    """Nothing loads, and only the page's own style and script run."""
    style, script = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in _assets())
    forms = "'self'" if live else "'none'"
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; "
        f"base-uri 'none'; form-action {forms}"
    )


def _bounded(value: Any) -> Any:
    return shorten(value, _MOST_CHARACTERS) if type(value) is str else value


class _Bytecode(jinja2.FileSystemBytecodeCache):
    """Keeps compiled templates where Python keeps compiled modules, if it may. Compiling is slower than drawing."""

    def __init__(self) -> None:
        here = Path(__file__)
        # The settings below are compiled in too.
        settings = hashlib.sha256(here.read_bytes() + jinja2.__version__.encode()).hexdigest()[:16]
        super().__init__(str(here.with_name("__pycache__")), f"template-%s.{settings}.pyc")

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        bytecode_cache=_Bytecode(),
        optimized=False,  # It would compile in what our filters return.
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_bounded,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = "money money_column at_least count number times percent share_of seconds"
    environment.filters.update(
        {name: getattr(numbers, name) for name in formats.split()},
        name=shorten,
        prose=wording.prose,
        without_flags=wording.without_flags,
        size=charts.size,
    )
    environment.globals.update(
        charts=charts,
        phrases=phrases,
        paid_lines=content_phrases.paid_lines,
        is_priced=content_phrases.is_priced,
        kind_label=content_phrases.kind_label,
        wording=wording,
        cache_lines=cache_lines,
        compare=compare,
        NO_RISK=NO_RISK,
        diff=diff,
        counted=counted,
        amount=diagram.amount,
        amount_of=amount_of,
        is_floor_of=is_floor_of,
        diagram=diagram.diagram,
        lay_out=layout.lay_out,
        shapes=svg.shapes,
    )
    return environment


def _shell(live: Mapping[str, str] | None, **content: Any) -> str:
    style, script = map(Markup, _assets())
    policy = security_policy(live=live is not None)
    return (
        _templates()
        .get_template("page.html")
        .render(style=style, script=script, policy=policy, live=live, **content)
    )


def to_html(page: Page, live: Mapping[str, str] | None = None, source: Sequence[str] = ()) -> str:
    """`live` has the `since` and `until` of a served page, which gets a form for them.

    `source` is the options that lead a command on the page to the same traces.
    """
    options = source if len(shlex.join(source)) <= _MOST_CHARACTERS // 2 else ()

    def command(*words: str) -> str:
        return shlex.join(["tollgraph", *words, *options])

    shared: dict[str, Any] = {"page": page, "command": command}
    if page.experiments.latest or any(view.choice for view in page.views):
        from tollgraph.reports.html import decisions  # It imports all of `try` and `optimize`.

        shared["decisions"] = decisions
    template = _templates().get_template("view.html")
    views = [Markup(template.render(view=view, **shared)) for view in page.views]
    while True:
        html = _shell(live, page=page, views=views)
        if len(html.encode(errors="replace")) < MOST_BYTES or len(views) == 1:
            return html
        views.pop()  # the cheapest class; the selector says how many are left


def message_html(message: str, live: Mapping[str, str]) -> str:
    """A served page with nothing to show."""
    return _shell(live, page=None, message=message)


def waiting_html(live: Mapping[str, str], endpoint: str, store: str, *, needs_token: bool) -> str:
    """A served page whose store is empty, with the ways to fill it."""
    receiver = {"endpoint": shlex.quote(endpoint), "store": shlex.quote(store), "needs_token": needs_token}
    return _shell(live, page=None, message=None, **receiver)
