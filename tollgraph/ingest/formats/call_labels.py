"""Telling the ids and names in a table of calls from prompts and answers, which must not be stored."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tollgraph.ingest.formats import call_columns
from tollgraph.ingest.formats.values import Record

# By column, each (name in the file, value) that is not text, the best first.
Candidates = dict[str, list[tuple[str, Any]]]

# The columns whose cells are stored as they are written.
_STORED = """
    trace_id response_id conversation_id user_id task class variant
    agent caller model provider service release environment
""".split()  # noqa: SIM905
# Logs use these two names for the prompt as often as for an id, and surely so beside one of their partners.
_PARTNERS = {"request": {"response"}, "user": {"assistant", "system"}}
# With more than this share of text in a column, the rest is taken for short text such as "thanks".
_TEXT_SHARE, _TEXT_SHARE_IF_AMBIGUOUS = 0.5, 0.2
_MAX_NAME_WORDS, _MAX_TITLE_WORDS, _MAX_NAME_CHARS, _MAX_UNSPACED_CHARS = 6, 10, 80, 16

_PLAIN = re.compile(r"[\w.:/@+=|#-]+", re.ASCII).fullmatch
_MADE_BY_A_PROGRAM = re.compile(r"[\d@_-]|.{16}").search
_NUMBERED = re.compile(r"[^\W\d]+ #?\d+").fullmatch
_PUNCTUATION = re.compile(r"""[\n\r。、¿؟]|[?!](\s|$|[^\x00-\x7f])|["'] ?:|^\[["'{]""").search
_SENTENCE_WORD = re.compile(
    r"(?:^|\s)(i|i'm|me|my|we|you|your|please|what|how|why|is|are|was|this|hello|thanks)(?:[\s,.]|$)", re.I
).search
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]").findall
_MINOR_WORDS = {"a", "and", "at", "da", "de", "der", "for", "in", "of", "on", "the", "to", "van", "von"}


@functools.lru_cache(maxsize=4096)
def is_text(cell: str) -> bool:
    """Whether it reads as a sentence, and not as an id or a name."""
    if _PLAIN(cell):
        return False
    if _PUNCTUATION(cell) or len(_UNSPACED(cell)) > _MAX_UNSPACED_CHARS:
        return True
    words = cell.split()
    if len(words) < 2:
        return False
    if len(cell) > _MAX_NAME_CHARS:
        return True
    if _is_title(words):
        return len(words) > _MAX_TITLE_WORDS or (len(words) > 3 and bool(_SENTENCE_WORD(cell)))
    return (
        len(words) > _MAX_NAME_WORDS or cell.endswith(".") or (len(words) > 2 and bool(_SENTENCE_WORD(cell)))
    )


def _is_title(words: list[str]) -> bool:
    return all(not word[0].islower() or word in _MINOR_WORDS for word in words)


def _is_prompt(name: str, cell: str, record: Record) -> bool:
    """In a column with an ambiguous name, only what looks like an id, or a person's name, is one."""
    if not _PARTNERS[name].isdisjoint(record):
        return not (_NUMBERED(cell) or (_PLAIN(cell) and _MADE_BY_A_PROGRAM(cell)))
    if _PLAIN(cell) or _NUMBERED(cell):
        return False
    words = cell.split()
    if name == "request":
        return len(words) > 1 or not cell.isascii()
    has_number = any(word.isdigit() for word in words)
    return len(_UNSPACED(cell)) > 6 or (len(words) > 1 and (has_number or not _is_title(words)))


class Labels:
    """Judges each cell as it is read, and each column once all its cells are."""

    def __init__(self) -> None:
        self._cells: Counter[tuple[str, str]] = Counter()
        self._texts: Counter[tuple[str, str]] = Counter()

    def candidates(self, record: Record, cells: dict[str, Any]) -> Candidates:
        found: Candidates = {}
        for column in filter(cells.__contains__, _STORED):
            found[column] = []
            for name in call_columns.COLUMNS[column]:
                if name not in record or (value := call_columns.cell(record[name])) is None:
                    continue
                self._cells[column, name] += 1
                if isinstance(value, str) and (
                    is_text(value) or (name in _PARTNERS and _is_prompt(name, value, record))
                ):
                    self._texts[column, name] += 1
                else:
                    found[column].append((name, value))
        return found

    def _holds_text(self, column: str, name: str) -> bool:
        share = _TEXT_SHARE_IF_AMBIGUOUS if name in _PARTNERS else _TEXT_SHARE
        return self._texts[column, name] > share * self._cells[column, name]

    def without_text(self, cells: dict[str, Any], candidates: Candidates) -> dict[str, Any]:
        if not self._texts:
            return cells
        clean = {column: value for column, value in cells.items() if column not in candidates}
        for column, found in candidates.items():
            for name, value in found:
                if not self._holds_text(column, name):
                    clean[column] = value
                    break
        return clean

    def remarks(self) -> Iterator[str]:
        for (column, name), count in self._texts.items():
            right = {"trace_id": "request_id", "task": "task_id", "agent": "agent_name"}.get(column, column)
            extent = ", since" if self._holds_text(column, name) else f" in {count:,} of its rows, where"
            remark = (
                f"its {call_columns.SPELLINGS[name]} column is ignored{extent} it reads like prompt or "
                f"answer text. Put ids or short names in a column named {right}"
            )
            if column == "trace_id":
                remark += "; a call without one is a request of its own"
            yield remark
