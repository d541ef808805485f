"""Cutting tool results and handoffs down."""

from weakref import WeakKeyDictionary

from tollgraph.providers.content import as_json, text_of
from tollgraph.rewrites.draft import Draft, Path
from tollgraph.rewrites.history import messages_key, messages_of, results_in, text_at, texts_in, with_text
from tollgraph.rewrites.tools import tools_path
from tollgraph.tracer.run import Run

# A tokenizer would be slow, and differ from model to model.
CHARS_PER_TOKEN = 4
MASK = "[Older result removed. Call the tool again if you need it.]"
# So that a short text, such as the user's question, is never cut to meet a cap.
_LEAST_CHARS = 400
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")


def cut(text: str, most_chars: int) -> str:
    """The start and the end, with a mark between that counts toward the limit."""
    room = max(most_chars - len(_mark(len(text))), 0)
    shorter = text[: room - room // 2] + _mark(len(text) - room) + text[len(text) - room // 2 :]
    return shorter if len(text) > max(most_chars, len(shorter)) else text


def _mark(chars: int) -> str:
    return f"\n[... {chars} characters cut ...]\n"


def _cut_at(draft: Draft, paths: list[Path], most_chars: int) -> Draft:
    for path in paths:
        text = text_at(draft, path)
        if (shorter := cut(text, most_chars)) != text:
            draft = with_text(draft, path, shorter)
    return draft


def with_capped_results(draft: Draft, tool: str, tokens: int) -> Draft:
    paths = [result.path for result in results_in(draft) if result.tool == tool]
    return _cut_at(draft, paths, tokens * CHARS_PER_TOKEN)


def with_masked_results(draft: Draft, kept_turns: int) -> Draft:
    results = results_in(draft)
    for result in results:
        if result.turn <= results[-1].turn - kept_turns and len(text_at(draft, result.path)) > len(MASK):
            draft = with_text(draft, result.path, MASK, keeps_media=False)
    return draft


class PayloadCap:
    """Cuts the longest texts of a run's first input. Its later calls get the same cuts, so its cache survives."""

    def __init__(self, tokens: int) -> None:
        self._chars = tokens * CHARS_PER_TOKEN
        self._cuts: WeakKeyDictionary[Run, tuple[int, int | None]] = WeakKeyDictionary()

    def __call__(self, draft: Draft, run: Run) -> Draft:
        if run not in self._cuts:
            self._cuts[run] = len(messages_of(draft)) or 1, self._longest_allowed(draft)
        elif draft.at("previous_response_id") or draft.at("conversation"):
            return draft  # The provider holds the first input, as it was cut.
        messages, most_chars = self._cuts[run]
        return draft if most_chars is None else _cut_at(draft, texts_in(draft, messages), most_chars)

    def _longest_allowed(self, draft: Draft) -> int | None:
        """None if the input is within the cap."""
        texts = [draft.at(key) for key in (*_SYSTEM_KEYS, messages_key(draft))]
        excess = len(text_of(texts)) + len(as_json(draft.at(*tools_path(draft)))) - self._chars
        if excess <= 0:
            return None
        sizes = sorted(
            (len(text_at(draft, path)) for path in texts_in(draft, len(messages_of(draft)))), reverse=True
        )
        kept = -excess
        for count, (size, next_size) in enumerate(zip(sizes, [*sizes[1:], 0], strict=False), 1):
            kept += size
            if kept // count >= next_size:
                return max(kept // count, _LEAST_CHARS)
        return _LEAST_CHARS
