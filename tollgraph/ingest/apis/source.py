"""What a server must offer to be imported from."""

from collections.abc import Iterator
from typing import Any, Protocol

from tollgraph.model.errors import TollgraphError

# Where the next page starts. It is saved as JSON, and is empty at the beginning.
Position = dict[str, Any]
Page = tuple[list[Any], Position]


class TraceServer(Protocol):
    url: str
    # Tells this data from other data at the same address. It holds no secret.
    account: str

    def pages(self, since: str | None, until: str, position: Position) -> Iterator[Page]:
        """The records that started in a period, given in ISO form, each page with the position after it."""


def next_cursor(url: str, previous: Any, cursor: Any) -> Any:
    if cursor and cursor == previous:
        raise TollgraphError(f"{url} gave the same page twice. Check for a proxy that drops the query.")
    return cursor or None
