"""A set of changes, ready to be applied to the calls of any number of requests."""

from collections.abc import Collection, Mapping

from tollgraph.config.source import find_config, read_toml
from tollgraph.model import conventions as names
from tollgraph.model.changes import Changes
from tollgraph.rewrites import choice
from tollgraph.rewrites.draft import CannotApply, Draft
from tollgraph.rewrites.rewrite import Rewrite, reason_of
from tollgraph.rewrites.steps import Step, Steps, arrivals
from tollgraph.tracer.functions import calling_function
from tollgraph.tracer.request import Request
from tollgraph.tracer.scope import Scope


class Plan:
    """Raises `TollgraphError` for a change that cannot be applied from outside the app.

    `called_tools` gives the tools that each agent has called, for `hide_tools=unused`.
    `aliases` are those of agents, by default from the config.
    """

    def __init__(
        self,
        changes: Changes,
        *,
        called_tools: Mapping[str, Collection[str]] | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.changes = changes
        self._aliases = _configured_aliases() if aliases is None else aliases
        self._steps = Steps(changes, called_tools, self._aliases)
        self.watchers = [arrivals] if changes.cap_payload else []
        # Each change to these is one operation, so threads need no lock.
        self._matched: set[str] = set()
        self._failures: dict[str, str] = {}

    def apply_to(self, request: Request) -> None:
        """Rewrite this request's calls from now on. No rollout touches it."""
        request.plan = self
        choice.switch_on(*self.watchers)

    def unmatched(self) -> list[str]:
        """The changes that have found nothing to change so far, as options."""
        return [step.text for step in self._steps if step.text not in self._matched]

    def failures(self) -> list[str]:
        """A sentence for each change that failed or was rejected, and so is no longer applied."""
        return list(self._failures.copy().values())

    def report(self, failure: str) -> None:
        """Hears of each failure once."""

    def skips(self, node: str) -> str | None:
        """The change, if one drops this node of a graph, which the caller must then leave out."""
        for step in self._steps:
            if (
                step.field == "drop"
                and step.key == self._aliases.get(node, node)
                and step.text not in self._failures
            ):
                self._matched.add(step.text)
                return step.text
        return None

    def rewrite(self, draft: Draft, scope: Scope) -> Rewrite:
        """For a call that is about to be made in this scope."""
        name = scope.agent or calling_function().get(names.CODE_FUNCTION) or names.UNATTRIBUTED
        agents = (None, self._aliases.get(name, name), None if scope.agent else names.UNATTRIBUTED)
        rewrite = Rewrite(draft, draft, self.switch_off)
        for step in self._steps:
            if step.agent in agents:
                self._take(step, rewrite, scope)
        return rewrite

    def _take(self, step: Step, rewrite: Rewrite, scope: Scope) -> None:
        if step.text not in self._failures:
            try:
                if rewrite.draft.format == "other" and step.agent and step.field != "move":
                    raise CannotApply("of InvokeModel's bodies only Claude's is known, so use Converse")
                draft = step.edit(rewrite.draft, scope)
            except Exception as error:
                self.switch_off(step.text, reason_of(error))
            else:
                if draft != rewrite.draft:
                    rewrite.draft = draft
                    rewrite.applied.append(step.text)
                    self._matched.add(step.text)
                elif step.is_a_setting:
                    self._matched.add(step.text)
                return
        rewrite.failed.append(step.text)

    def switch_off(self, change: str, why: str) -> None:
        self._matched.add(change)
        failure = f"Cannot apply {change}: {why}."
        if self._failures.setdefault(change, failure) is failure:
            self.report(failure)


def _configured_aliases() -> Mapping[str, str]:
    from tollgraph.config.schema import parse_config

    path = find_config()
    settings = (
        {key: value for key, value in read_toml(path).items() if key.lower() == "aliases"} if path else {}
    )
    return parse_config(settings, str(path)).aliases.agents
