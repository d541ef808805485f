"""How often a run has had the same result from the same tool call, as its prompts show."""

from collections import Counter
from weakref import WeakKeyDictionary

from tollgraph.limits.edges import request_of
from tollgraph.prompts.layout import last_turn, use_texts
from tollgraph.prompts.prompt import Prompt
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.scope import Scope, current_scope

MAX_REMEMBERED = 1_024


def _owner(call: ModelCall) -> Scope:
    """In a graph built by hand, each turn of a tool loop is a new run of one node."""
    if call.run is None:
        return request_of(call)
    return call.run if call.run.declared else current_scope(call.run.parent) or call.run


class Repeats:
    """For one request. The caller holds its lock."""

    def __init__(self) -> None:
        # Hashes of the results that each run got itself, oldest first. The history that it was handed is not its own.
        self._own: WeakKeyDictionary[Scope, dict[int, None]] = WeakKeyDictionary()

    def most_in(self, call: ModelCall, prompt: Prompt) -> int:
        """The most times that any new result is in the prompt. Sending a prompt again adds nothing."""
        _, new_from = last_turn(prompt.messages)
        new_texts = {text for role, text in prompt.messages[new_from:] if role == "tool"}
        own = self._own.setdefault(_owner(call), {})
        ids: Counter[str | None] = Counter()  # some providers give no ids, or the same in every turn
        times: Counter[tuple[str, str, str]] = Counter()
        most = 0
        for index, use in prompt.uses.items():
            ids[use.call_id] += 1
            if prompt.messages[index][1] not in new_texts or not (texts := use_texts(prompt, index)):
                continue
            identity = hash((call.agent, use.call_id, ids[use.call_id], texts))
            if index >= new_from:
                own[identity] = None
                times[texts] += 1
                most = max(most, times[texts])
            elif identity in own:
                times[texts] += 1
        for identity in list(own)[:-MAX_REMEMBERED]:
            del own[identity]
        return most
