"""Measures what prompts are made of in imported traces that carry their text."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from tollgraph.ingest.attributes.values import decoded
from tollgraph.ingest.content import content_of
from tollgraph.ingest.formats.values import MALFORMED
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.prompts.matching import TooLarge
from tollgraph.prompts.origins import MAX_CALLS, Reading, Transcript
from tollgraph.prompts.sizes import payload_bytes, texts_in

MAX_HELD_SPANS = 10_000
MAX_HELD_CHARS = 32_000_000
_LOOK_BACK_SPANS = 64
_MAX_DEPTH = 128
# Some exports round times to the millisecond.
_SLACK_NS = 2_000_000


class _Seen(NamedTuple):
    raw: RawSpan
    span: Span


@dataclass
class _Trace:
    spans: list[_Seen] = field(default_factory=list)
    chars: int = 0


class OriginMeasurer:
    """Holds each trace until room is needed or the input ends, and then fills in its spans' compositions."""

    def __init__(self) -> None:
        self._before_any_text: deque[tuple[RawSpan, Span]] | None = deque(maxlen=_LOOK_BACK_SPANS)
        self._traces: dict[str, _Trace] = {}  # the longest quiet first
        self._spans = self._chars = 0

    def see(self, raw: RawSpan, span: Span) -> None:
        if (earlier := self._before_any_text) is not None:
            if span.messages_chars is None or not _has_prompt(span):
                earlier.append((raw, span))
                return
            self._before_any_text = None
            for pair in earlier:
                self._hold(*pair)
        self._hold(raw, span)

    def split(self, spans: list[Span]) -> tuple[list[Span], list[Span]]:
        """The spans that are final, and those whose traces are still held."""
        if not (held := self._traces):
            return spans, []
        return [s for s in spans if s.trace_id not in held], [s for s in spans if s.trace_id in held]

    def finish(self) -> None:
        while self._traces:
            self._release_oldest()

    def _hold(self, raw: RawSpan, span: Span) -> None:
        trace = self._traces[span.trace_id] = self._traces.pop(span.trace_id, _Trace())
        chars = _size(raw)
        if raw.content and span.role == "call":  # Holding the same text twice would only cost memory.
            raw = msgspec.structs.replace(raw, attributes={}, events=())
        trace.spans.append(_Seen(raw, span))
        trace.chars += chars
        self._spans += 1
        self._chars += chars
        while self._spans > MAX_HELD_SPANS or self._chars > MAX_HELD_CHARS:
            self._release_oldest()

    def _release_oldest(self) -> None:
        trace = self._traces.pop(next(iter(self._traces)))
        self._spans -= len(trace.spans)
        self._chars -= trace.chars
        if any(_has_prompt(span) for _, span in trace.spans):
            tree = _Tree(trace.spans)
            for request in tree.requests():
                with suppress(TooLarge, *MALFORMED):
                    _measure(request, tree)


def _has_prompt(span: Span) -> bool:
    """Our own spans, and those that we make of logs, give sizes and no text."""
    return (
        bool(span.messages_chars) and span.role == "call" and span.dialect not in ("tollgraph", "transcript")
    )


def _size(raw: RawSpan) -> int:
    values = [*raw.attributes.values(), *(event.attributes for event in raw.events)]
    return sum(
        [len(v) if type(v) is str else payload_bytes(v) for v in values if type(v) in (str, list, dict)]
    )


class _Tree:
    def __init__(self, spans: list[_Seen]) -> None:
        self._spans = spans
        self._by_id = {span.span_id: span for _, span in spans}

    def above(self, span: Span) -> Iterator[Span]:
        """Nearest first. The depth is limited because parents may form a cycle."""
        for _ in range(_MAX_DEPTH):
            if span.parent_id not in self._by_id:
                return
            yield (span := self._by_id[span.parent_id])

    def speaker(self, span: Span) -> str | None:
        return next((outer.name for outer in self.above(span) if outer.role == "agent"), None)

    def requests(self) -> list[list[_Seen]]:
        if not any(span.request_id for _, span in self._spans):
            return [self._spans]
        groups: dict[int | None, list[_Seen]] = {}
        for seen in self._spans:
            marked = [span.span_id for span in (seen.span, *self.above(seen.span)) if span.request_id]
            groups.setdefault(marked[-1] if marked else None, []).append(seen)
        return list(groups.values())


def _is_same_call(one: Span, other: Span) -> bool:
    if one.span_id == other.span_id:
        return True
    if one.response_key is not None and one.response_key == other.response_key:
        return one.output_tokens == other.output_tokens
    inner, outer = sorted((one, other), key=lambda span: span.end_ns - span.start_ns)
    return (
        one.scope != other.scope
        and (one.input_tokens, one.output_tokens) == (other.input_tokens, other.output_tokens)
        and outer.start_ns - _SLACK_NS <= inner.start_ns <= inner.end_ns <= outer.end_ns + _SLACK_NS
    )


def _calls(spans: list[_Seen], tree: _Tree) -> list[list[_Seen]]:
    """Each model call, as the spans that describe it. An output that counted twice would lose its agent."""
    described = [seen for seen in spans if _has_prompt(seen.span) and not seen.span.failed]
    wrappers = set()
    for _, span in described:
        for outer in tree.above(span):
            if outer.role not in (None, "call"):
                break
            wrappers.add(outer.span_id)
    calls: list[list[_Seen]] = []
    for seen in described:
        if seen.span.span_id in wrappers:
            continue
        for call in calls:
            is_new_voice = all(s.scope != seen.span.scope or s.span_id == seen.span.span_id for _, s in call)
            if (is_new_voice or seen.span.response_key) and _is_same_call(call[0].span, seen.span):
                call.append(seen)
                break
        else:
            calls.append([seen])
        if len(calls) > MAX_CALLS:
            raise TooLarge
    return calls


def _measure(spans: list[_Seen], tree: _Tree) -> None:
    calls = _calls(spans, tree)
    contents = [raw.content or content_of(raw, "call") for (raw, _), *_ in calls]
    if not any(content.output for content in contents) or any(span.composition for _, span in spans):
        return
    ids = {span.span_id for _, span in spans}
    tops = {seen.span.span_id: seen for seen in spans if seen.span.parent_id not in ids}
    top = next(iter(tops.values())) if len(tops) == 1 else None
    # Read as a tool's, a span's input and output are whole, whatever their shape.
    ends = content_of(top.raw, "tool") if top and top.span.role != "call" else None
    transcript = Transcript()
    transcript.given(texts_in(decoded(ends.tool_arguments) or ends.tool_arguments) if ends else ())

    tools = [seen for seen in spans if seen.span.role in ("tool", "transfer")]
    # At one instant, what ends comes before what starts.
    events = [(span.end_ns, 1, "tool", index) for index, (_, span) in enumerate(tools)]
    for index, ((_, span), *_) in enumerate(calls):
        is_instant = span.end_ns <= span.start_ns
        events.append((span.start_ns, 2, f"{index:04} asks", index))
        events.append(
            (span.start_ns, 2, f"{index:04} hears", index) if is_instant else (span.end_ns, 0, "hears", index)
        )
    readings: dict[int, Reading] = {}
    measured: dict[int, str] = {}
    for _, _, event, index in sorted(events):
        if event == "tool":
            content = content_of(tools[index].raw, "tool")
            transcript.tool(tree.speaker(tools[index].span), content.tool_arguments, [content.tool_result])
            continue
        span, content = calls[index][0].span, contents[index]
        if index in readings:
            measured[index] = transcript.output(readings[index], span.span_id, content.output)
        else:
            readings[index] = transcript.prompt(
                tree.speaker(span), content.system, content.tools, content.messages
            )
    verdict = transcript.verdict(transcript.used_in([ends.tool_result] if ends else []))
    for index, composition in measured.items():
        for _, span in calls[index]:
            span.composition = composition
    if top and ends:
        top.span.composition = verdict
