"""Numbers as people write them, where 1.234 is one number in some countries and another elsewhere."""

import re
from collections import defaultdict
from typing import Any

_NUMBER = re.compile(r"-?[\d.,]*\d[.,]?(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII).fullmatch
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*").fullmatch
_OTHER_MARK = {".": ",", ",": "."}


def _bare(text: str) -> str:
    return re.sub(r"[\s'’$]|USD", "", text)


def _is_whole(column: str) -> bool:
    return column.endswith("_tokens")


def _decimal_mark(text: str, whole: bool) -> str | None:
    """The one that the text shows, by using it or by grouping with the other. Empty if it has no mark."""
    if grouped := _GROUPED(text):
        could_be_decimal = not grouped[2] and (not whole or text.endswith(".000"))
        return None if could_be_decimal else _OTHER_MARK[grouped[1]]
    return "," if text.rfind(",") > text.rfind(".") else "." if "." in text else ""


def _number(value: Any, whole: bool, mark: str) -> float | None:
    if isinstance(value, str):
        try:
            value = float(value.replace(_OTHER_MARK[mark], "").replace(mark, "."))
        except ValueError:
            return None
    if isinstance(value, bool) or value < 0 or (whole and value % 1):
        return None
    return int(value) if whole else float(value)


class Numbers:
    """Reads the numbers of one table. Those with two readings wait until all the others have been seen."""

    def __init__(self) -> None:
        self.usual_mark = "."  # for a file of this kind
        self._marks: defaultdict[str, set[str]] = defaultdict(set)

    def read(self, column: str, value: Any) -> float | str | None:
        """1,234.5, 1.234,5 or $0.02. None unless it is a number from 0 up, and text if it needs `settle`."""
        whole, mark = _is_whole(column), None
        if isinstance(value, str):
            if not _NUMBER(value := _bare(value)):
                return None
            if (mark := _decimal_mark(value, whole)) is None:
                return str(value)
        number = _number(value, whole, mark or ".")
        if mark and number is not None:
            self._marks[column].add(mark)
        return number

    def settle(self, column: str, text: str) -> float | None:
        """By its column, or else by the other columns. None if they disagree, or if it would be a guess."""
        marks = self._marks[column] or set().union(*self._marks.values())
        if not marks:
            is_usual_decimal = self.usual_mark in text
            # Thousands of tokens or milliseconds are common. Thousands of dollars or seconds are not.
            is_likely = is_usual_decimal != _is_whole(column) or column == "duration_ms"
            marks = {self.usual_mark} if is_likely else set()
        return _number(text, _is_whole(column), next(iter(marks))) if len(marks) == 1 else None
