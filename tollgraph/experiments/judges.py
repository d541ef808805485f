"""Built-in judges.

A judge takes an answer and what was expected. It says True, False, a score from 0 to 1, or None (unknown).
"""

import re
from collections.abc import Callable
from typing import Any

Judge = Callable[[Any, Any], Any]


def _plain(value: Any) -> str:
    return " ".join(str(value).split()).casefold()


def _accepted(expected: Any) -> list[str]:
    options = expected if isinstance(expected, list | tuple) else [expected]
    return [text for option in options if option is not None and (text := _plain(option))]


def exact_match(answer: Any, expected: Any) -> bool | None:
    """Whether the answer is the expected text, or one of a list, apart from letter case and spacing."""
    accepted = _accepted(expected)
    return answer is not None and _plain(answer) in accepted if accepted else None


def contains(answer: Any, expected: Any) -> bool | None:
    """Whether the answer has the expected text in it, likewise. A number must be whole: 4 is not in 42."""

    def pattern(text: str) -> str:
        before = r"(?<!\d)(?<!\d[.,])" if text[0].isdigit() else ""
        after = r"(?![.,]?\d)" if text[-1].isdigit() else ""
        return before + re.escape(text) + after

    accepted, said = _accepted(expected), "" if answer is None else _plain(answer)
    return any(re.search(pattern(text), said) for text in accepted) if accepted else None


BUILT_IN: dict[str, Judge] = {"exact": exact_match, "exact_match": exact_match, "contains": contains}
