"""What each prompt of one request is made of. Text goes in, and only sizes and shares come out.

Threads share a transcript with no lock: its lists only grow, and a race can only misjudge a limit slightly.
"""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tollgraph.prompts.matching import WHOLE_CHARS, Passage, Search, TooLarge, covered, squeezed

MAX_CALLS = 200
MAX_TEXT_CHARS = 1_000_000  # of one prompt, and of all that a transcript keeps
# Characters that searches may pass over, at about a nanosecond each.
_TEXT_BUDGET = 100_000_000
_REQUEST_BUDGET = 1_000_000_000
_OUTPUT_PROBES = 24
_BACKGROUND_PROBES = 4
_MAX_BACKGROUND = 128
_MIN_REQUEST_CHARS = 12
_MIN_CUT_CHARS = 32
_NEARLY_ALL = 0.9
# A shorter output may be a routing decision, which code acts on and no prompt repeats.
_LONG_OUTPUT_CHARS = 160
_UNUSED_BELOW = 0.05
_JSON_OPENING = re.compile(r"[\[{]+\w{1,32}:")
_FIELD_END = re.compile(r"[\]}]|,\w{1,32}:")
_UNCLAIMED = re.compile(bytes(48) + rb"\x00*")  # A literal start is found much sooner.

REQUEST, OUTPUT, TOOLS, FIXED, OTHER = "request", "output", "tools", "fixed", "other"


@dataclass(eq=False, slots=True)
class _Source:
    origin: str
    text: str = field(repr=False)
    call_id: int = 0
    speaker: str | None = None
    used: float = 0  # the largest share of it that one later text held
    followed: bool = False  # whether a later prompt could have held it


_Found = dict[_Source, list[Passage]]


@dataclass(slots=True)
class _Parts:
    """One text's characters, each given to the strongest claim on it."""

    chars: dict[str, int]  # by origin
    found: _Found
    won: dict[_Source, int]


@dataclass(slots=True)
class Reading:
    """A measured prompt, waiting for its answer."""

    facts: dict[str, Any]
    speaker: str | None
    previous: _Source | None


class Transcript:
    """Tell it what happens in order of time. After TooLarge, nothing more can be known of the request."""

    def __init__(self) -> None:
        self._given: list[str] = []
        self._sources: list[_Source] = []
        self._group: int | None = None
        self._last_prompt: Search | None = None
        self._calls = self._background = self._kept = self._spent = 0

    def given(self, texts: Iterable[str]) -> None:
        """The request's input, which tells the user's words from the first prompt's template."""
        if not self._calls and not self._given:
            self._given = [text for text in dict.fromkeys(_within_limit(texts)) if len(text) >= WHOLE_CHARS]

    def prompt(
        self, speaker: str | None, system: str, tools: str, messages: Sequence[tuple[str, str]]
    ) -> Reading:
        self._calls += 1
        size = len(system) + len(tools) + sum([len(text) for _, text in messages])
        if self._calls > MAX_CALLS or size > MAX_TEXT_CHARS:
            raise TooLarge
        turns = [(role, squeezed(text)) for role, text in messages]
        if self._calls == 1:
            self._keep_request(turns)
        sources, outputs = list(self._sources), self._outputs()
        regions = [(TOOLS if role == "tool" else OTHER, text) for role, text in turns]
        parts = self._split([(FIXED, squeezed(system)), *regions], sources)
        parts.chars[FIXED] += len(squeezed(tools))
        total = sum(parts.chars.values())
        reads = []
        for output in outputs:
            output.followed = True
            if output in parts.found:
                reads.append(_read(output, parts, total))
        shares = {origin: _share(chars, total) for origin, chars in parts.chars.items() if origin != OUTPUT}
        facts: dict[str, Any] = {"shares": shares, "reads": reads}
        if asked := [source for source in sources if source.origin == REQUEST]:
            seen = sum(covered(parts.found.get(source, ())) for source in asked)
            facts["sees"] = _share(seen, sum(len(source.text) for source in asked))
        return Reading(facts, speaker, self._latest(speaker) or (outputs[-1] if outputs else None))

    def output(self, reading: Reading, call_id: int, text: str) -> str:
        """The call's composition. `group` lets a reader check that one transcript saw a whole request."""
        text = "".join(_within_limit([text]))
        if self._group is None:
            self._group = call_id
        facts = {"id": call_id, "group": self._group, "chars": len(text), **reading.facts}
        if text and reading.previous:
            facts["repeats"] = self._likeness(reading.previous.text, text)
        if text:
            self._keep(_Source(OUTPUT, text, call_id, reading.speaker))
        return _json(facts)

    def tool(self, speaker: str | None, arguments: str, result: Iterable[str]) -> None:
        """The asker's last output was the tool call, in whatever form the arguments reached the tool."""
        if asked := self._latest(speaker):
            asked.used = 1
        self.used_in([arguments])
        # An agent that is used as a tool returns its output, which must stay its own.
        self._split([(TOOLS, "".join(_within_limit(result)))], self._outputs(), is_prompt=False)

    def used_in(self, texts: Iterable[str]) -> bool:
        """Note the outputs that an answer or a tool's arguments hold. False if there is no text."""
        text = "".join(_within_limit(texts))
        _note_use(self._find(text, [output for output in self._outputs() if output.used < _UNUSED_BELOW]))
        return bool(text)

    def verdict(self, answer_seen: bool) -> str | None:
        """The request's composition: which long outputs were used. The last is the answer in some form."""
        judged = [
            {"id": output.call_id, "used": output.used >= _UNUSED_BELOW}
            for output in self._outputs()[:-1]
            if len(output.text) >= _LONG_OUTPUT_CHARS and (output.followed or answer_seen)
        ]
        return _json({"answer_seen": answer_seen, "outputs": judged}) if judged else None

    def _outputs(self) -> list[_Source]:
        return [source for source in self._sources if source.origin == OUTPUT]

    def _latest(self, speaker: str | None) -> _Source | None:
        return next((output for output in reversed(self._outputs()) if output.speaker == speaker), None)

    def _keep(self, source: _Source) -> None:
        self._kept += len(source.text)
        if self._kept > MAX_TEXT_CHARS:
            raise TooLarge
        self._sources.append(source)

    def _keep_request(self, turns: list[tuple[str, str]]) -> None:
        """The user's last turn in the first prompt, narrowed to the request's input where that is in it."""
        latest = itertools.dropwhile(lambda turn: turn[0] != "user", reversed(turns))
        said = "".join(
            [text for _, text in itertools.takewhile(lambda turn: turn[0] == "user", latest)][::-1]
        )
        longest, self._given = sorted(self._given, key=len, reverse=True)[:16], []
        quoted: list[str] = []
        for text in longest:
            if text in said and not any(text in longer for longer in quoted):
                quoted.append(text)
        for text in quoted if sum(map(len, quoted)) >= _MIN_REQUEST_CHARS else [said]:
            if len(text) >= WHOLE_CHARS:
                self._keep(_Source(REQUEST, text))

    def _keep_background(self, origin: str, text: str) -> None:
        """So that it is known when it comes again, and is not credited to an agent that quoted it."""
        if self._background < _MAX_BACKGROUND and self._kept + len(text) <= MAX_TEXT_CHARS // 2:
            self._background += 1
            self._keep(_Source(origin, text))

    def _find(self, text: str, sources: Iterable[_Source], is_prompt: bool = False) -> _Found:
        search = Search(text, min(_TEXT_BUDGET, _REQUEST_BUDGET - self._spent), self._last_prompt)
        found = {}
        for source in sources if text else ():
            probes = _OUTPUT_PROBES if source.origin in (OUTPUT, REQUEST) else _BACKGROUND_PROBES
            if passages := search.passages(source.text, probes):
                found[source] = passages
        self._spent += search.spent
        if is_prompt:
            self._last_prompt = search
        return found

    def _split(
        self, regions: list[tuple[str, str]], sources: list[_Source], is_prompt: bool = True
    ) -> _Parts:
        """`regions` are (the origin of whatever no source claims, text)."""
        text = "".join([region for _, region in regions])
        parts = _Parts(
            dict.fromkeys((REQUEST, OUTPUT, TOOLS, FIXED, OTHER), 0), self._find(text, sources, is_prompt), {}
        )
        if is_prompt:
            _note_use(parts.found)
        claimed = bytearray(len(text))
        claims = [(passage, source) for source, passages in parts.found.items() for passage in passages]
        for (at, _, chars), source in sorted(claims, key=_weakness):
            won = claimed.count(0, at, at + chars)
            claimed[at : at + chars] = b"\x01" * chars
            parts.won[source] = parts.won.get(source, 0) + won
            parts.chars[source.origin] += won
        end = 0
        for origin, region in regions:
            start, end = end, end + len(region)
            parts.chars[origin] += claimed.count(0, start, end)
            for gap in _UNCLAIMED.finditer(claimed, start, end):
                self._keep_background(origin, text[gap.start() : gap.end()])
        return parts

    def _likeness(self, before: str, after: str) -> float:
        earlier = _Source(OUTPUT, before)
        same = len(after) if before == after else covered(self._find(after, [earlier]).get(earlier, ()))
        return _share(same, max(len(before), len(after)))


def _weakness(claim: tuple[Passage, _Source]) -> tuple[bool, int]:
    """Whole sources come before parts, long before short and, as sorting is stable, earlier before later."""
    passage, source = claim
    return passage.chars < _NEARLY_ALL * len(source.text), -passage.chars


def _read(output: _Source, parts: _Parts, total: int) -> dict[str, Any]:
    passages, won = parts.found[output], parts.won[output]
    kept = _share(covered(passages), len(output.text))
    read = {"id": output.call_id, "share": _share(won, total), "kept": kept}
    # An opening that another source explains better is a quotation or a stock phrase.
    is_cut = kept < _NEARLY_ALL and won >= _MIN_CUT_CHARS and _is_only_the_start(output.text, passages)
    return read | {"cut": True} if is_cut else read


def _is_only_the_start(text: str, passages: list[Passage]) -> bool:
    longest = max(passages, key=lambda passage: passage.chars)
    if longest.chars < _NEARLY_ALL * covered(passages):
        return False
    if not (structured := _JSON_OPENING.match(text)):
        return longest.start == 0
    # Passing on one whole field of a structured answer is a choice, not a cut.
    end = longest.start + longest.chars
    return longest.start <= structured.end() and not _FIELD_END.match(text, end)


def _note_use(found: _Found) -> None:
    for source, passages in found.items():
        source.used = max(source.used, covered(passages) / len(source.text))


def _within_limit(texts: Iterable[str]) -> list[str]:
    listed = list(texts)
    if sum(map(len, listed)) > MAX_TEXT_CHARS:
        raise TooLarge
    return list(map(squeezed, listed))


def _share(part: int, whole: int) -> float:
    return round(part / whole, 4) if whole else 0


def _json(facts: dict[str, Any]) -> str:
    return json.dumps(facts, separators=(",", ":"))
