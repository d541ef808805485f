"""What an import did, and what the user should know about its inputs."""

from pydantic import BaseModel, Field

from tollgraph.ingest.formats import phoenix
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError

MAX_WARNINGS = 30
_NAMED_STRAYS = 3
_FORMATS = (
    "tollgraph reads OTLP, Jaeger, Zipkin, Phoenix, Langfuse, LangSmith, MLflow and console exporter files, "
    "the logs of Claude Code, Codex and Bedrock, "
    "and tables with the columns timestamp, model, input_tokens and output_tokens."
)


class ImportSummary(BaseModel):
    files: int = 0
    spans: int = 0
    calls: int = 0  # spans that describe a model request; several may describe the same one
    skipped: int = 0
    already_stored: int = 0  # spans of transcripts, which are not counted above
    warnings: list[str] = Field(default_factory=list)
    damage: str | None = Field(default=None, exclude=True)  # the first warning that `strict` would refuse


class Tally:
    """Adds up the notes on each input. If `strict`, the first problem is an error."""

    def __init__(self, *, strict: bool = False, growing: bool = False) -> None:
        self._strict, self._growing = strict, growing
        self._summary = ImportSummary()
        self._more_warnings = 0
        self._strays: list[tuple[str, str]] = []  # files that only lay in a folder, and why each is not read

    def check(self, notes: Notes) -> None:
        if notes.recognised and (problems := notes.located_problems()):
            self._note_damage(problems[0])

    def add(self, notes: Notes, *, named: bool = True) -> None:
        """`named` is false for a file that only lay in a folder, and so need not be traces."""
        self.check(notes)
        if not (notes.recognised or self._growing):
            self._add_stray(notes, named)
            return
        self._summary.files += 1
        self._summary.spans += notes.spans
        self._summary.calls += notes.calls
        self._summary.skipped += notes.skipped + (bool(notes.broken) and not notes.skipped)
        self._warn(*notes.located_problems(), *(f"{notes.name}: {text}." for text in notes.remarks))
        if notes.formats[phoenix.__name__] == phoenix.DEFAULT_LIMIT:
            self._warn(
                f"{notes.name} holds exactly 1,000 Phoenix spans, where Phoenix's export stops without "
                "saying so. To get them all, run: tollgraph import --from phoenix URL"
            )
        if not (notes.calls or notes.has_usage or notes.is_transcript or self._growing):
            if notes.spans:
                self._warn(
                    f"{notes.name} holds no model calls, but {notes.spans:,} other "
                    f"{'span' if notes.spans == 1 else 'spans'} ({notes.describe_contents() or 'all unnamed'}). "
                    "Instrument the model client, or map your own attribute names under [dialect] "
                    "in tollgraph.toml."
                )
            elif not notes.skipped and not notes.broken:
                self._warn(f"{notes.name} holds no spans and no calls.")

    def _add_stray(self, notes: Notes, named: bool) -> None:
        contents = notes.describe_contents()
        if notes.broken:
            sentence = f"{notes.name} has no readable traces: {notes.broken}."
        elif notes.instead:
            sentence = f"{notes.name} {notes.instead}."
        elif contents or not notes.problems:
            sentence = f"{notes.name} is not a trace file{f': it has {contents}' if contents else ''}."
        else:
            sentence = notes.located_problems()[0]
        if named or notes.broken:
            self._note_damage(sentence)
            self._summary.skipped += 1
            self._warn(sentence)
        else:
            self._strays.append((notes.name, sentence))

    def _warn(self, *sentences: str) -> None:
        room = max(MAX_WARNINGS - len(self._summary.warnings), 0)
        self._summary.warnings += sentences[:room]
        self._more_warnings += len(sentences[room:])

    def _note_damage(self, warning: str) -> None:
        if self._strict:
            raise TollgraphError(f"Nothing was stored. Without --strict, this is only a warning:\n{warning}")
        self._summary.damage = self._summary.damage or warning

    def summary(self) -> ImportSummary:
        warnings = list(self._summary.warnings)
        if self._more_warnings:
            warnings.append(f"{self._more_warnings:,} more warnings are not shown.")
        if count := len(self._strays):
            names = ", ".join(name for name, _ in self._strays[:_NAMED_STRAYS])
            more = ", …" if count > _NAMED_STRAYS else ""
            warnings.append(
                f"Left out {count:,} {'file' if count == 1 else 'files'} with no traces: {names}{more}"
            )
        if not self._summary.spans:  # then one of them was probably meant
            warnings += [sentence for _, sentence in self._strays[:_NAMED_STRAYS]]
        return self._summary.model_copy(update={"warnings": warnings})

    def require_spans(self, where: str) -> None:
        if not self._summary.spans:
            found = self.summary().warnings or [f"There are no files in {where}."]
            raise TollgraphError("\n".join([*found, f"Found no spans. {_FORMATS}"]))
