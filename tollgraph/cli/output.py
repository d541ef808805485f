"""Writing a result in the format and to the place that the user asked for."""

import functools
import io
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel

from tollgraph.model.errors import TollgraphError
from tollgraph.reports.document import Document, printable
from tollgraph.reports.markdown import to_markdown

Command = Callable[..., Any]
_SUFFIXES = {".md": "markdown", ".mmd": "mermaid", ".xml": "junit", ".htm": "html", ".gv": "dot"}
_NEVER_TEXT = {"csv", "docx", "html", "pdf", "png", "svg", "xlsx"}


@dataclass(frozen=True)
class Output:
    format: str = "text"
    path: Path | None = None

    @property
    def is_screen(self) -> bool:
        return self.format in ("text", "markdown")

    def show(
        self, result: BaseModel | None, screen: Callable[[], Document], **others: Callable[[], str]
    ) -> None:
        """`others` gives the text of each further format, by its name."""
        if self.format in others:
            self.write(others[self.format]())
        elif self.format == "json" and result is not None:
            self.write(result.model_dump_json(indent=2) + "\n")
        elif self.format == "markdown":
            self.write(to_markdown(screen()))
        else:
            self._print(screen())

    def _print(self, document: Document) -> None:
        from tollgraph.reports.terminal import print_document  # Other formats do not wait for Rich.

        if self.path is None:
            print_document(document, sys.stdout)
        else:
            print_document(document, text := io.StringIO())
            self.write(text.getvalue())

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            click.echo(printable(warning), err=True)

    def write(self, text: str) -> None:
        data = text.encode(errors="replace")
        if self.path is None:
            click.echo(data, nl=False)
            return
        try:
            self.path.write_bytes(data)
        except OSError as error:
            raise TollgraphError(
                f"Cannot write {self.path}: {error.strerror}. Choose another --output."
            ) from None
        click.echo(f"Wrote {self.path}", err=True)


def writes(*more_formats: str) -> Callable[[Command], Command]:
    """Gives a command its `output`. Every command writes text, JSON and Markdown."""
    formats = ["text", "json", "markdown", *more_formats]

    def decorate(command: Command) -> Command:
        @click.option(
            "--format",
            "chosen",
            type=click.Choice(formats, case_sensitive=False),
            help="Default: by the suffix of --output, else text.",
        )
        @click.option(
            "--output", "-o", "path", type=Path, metavar="FILE", help="Write here instead of to stdout."
        )
        @functools.wraps(command)
        def with_output(chosen: str | None, path: Path | None, **options: Any) -> Any:
            suffix = path.suffix.lower() if path else ""
            implied = _SUFFIXES.get(suffix, suffix[1:])
            if not chosen and implied in _NEVER_TEXT and implied not in formats:
                raise TollgraphError(
                    f"This command cannot write {suffix} files. It writes: {', '.join(formats)}."
                )
            return command(
                output=Output(chosen or (implied if implied in formats else "text"), path), **options
            )

        return with_output

    return decorate
