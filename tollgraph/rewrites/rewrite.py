"""What a plan did to one call, and what becomes of it if the provider says no."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tollgraph.model import conventions as names
from tollgraph.rewrites import choice
from tollgraph.rewrites.draft import CannotApply, Draft
from tollgraph.tracer.scope import Scope

T = TypeVar("T")

# The request's content is not at fault: no key, too slow, too many.
_NOT_REJECTIONS = (401, 402, 403, 407, 408, 429)
_FLEX = re.compile(r"--service-tier .*=flex")


def _status_of(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")  # type: ignore[no-any-return]
    found = (
        getattr(error, "status_code", None),
        getattr(response, "status_code", None),
        getattr(error, "code", None),
    )
    return next((status for status in found if isinstance(status, int)), None)


@dataclass
class Rewrite:
    original: Draft
    draft: Draft
    switch_off: Callable[[str, str], None] = lambda _change, _why: None  # (change, why)
    applied: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)  # the changes that this call goes without
    variant: str | None = None  # in a rollout, for a call that has no request's span to carry it
    rejected_with: int | None = None

    @property
    def attributes(self) -> dict[str, Any]:
        """For the span of the attempt that is sent next."""
        return {
            names.CHANGES: self.applied or None,
            names.FAILED_CHANGES: self.failed or None,
            names.REQUEST_VARIANT: self.variant,
        }

    def packed(self, repack: Callable[[Draft], T]) -> T | None:
        """The changed request in the client's own form, if there is one and the client can send it."""
        try:
            return repack(self.draft) if self.applied else None
        except Exception as error:
            self._withdraw()
            self._blame(reason_of(error))
            return None

    def take_back(self, error: BaseException) -> bool:
        """Whether to send the app's own request, since the provider may object to the changes."""
        status = _status_of(error) if self.applied else None
        # Access is granted model by model.
        is_barred = status == 403 and self.draft.model != self.original.model
        if status and (is_barred or (400 <= status < 500 and status not in _NOT_REJECTIONS)):
            self.rejected_with = status
        # A flex tier says 429 whenever it has no room. That is no reason to stop asking, or to fail the app.
        elif not (status == 429 and any(map(_FLEX.fullmatch, self.applied))):
            return False
        self._withdraw()
        return True

    def see_success(self) -> None:
        """Only now is a rejection known to be the changes' fault, and not the app's own."""
        if self.rejected_with:
            self._blame(f"the provider rejected the changed request (HTTP {self.rejected_with})")

    def _withdraw(self) -> None:
        self.failed, self.applied = self.failed + self.applied, []

    def _blame(self, why: str) -> None:
        for change in self.failed:
            self.switch_off(change, why)


def rewrite_of(draft: Draft, editable: Callable[[Draft], Draft | None], scope: Scope) -> Rewrite:
    """For a call that is about to be made in this scope."""
    plan, variant = choice.plan_and_variant(scope)
    rewrite = plan.rewrite(ready, scope) if plan and (ready := editable(draft)) else Rewrite(draft, draft)
    rewrite.variant = None if scope.request else variant
    return rewrite


def reason_of(error: Exception) -> str:
    """Of an unforeseen error only the type, since its message can quote a prompt."""
    return (
        str(error) if isinstance(error, CannotApply) else f"rewriting a request raised {type(error).__name__}"
    )
