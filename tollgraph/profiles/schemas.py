"""Sets of views, tables and macros, of which each is created only when a query first names it."""

import functools
import re
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from tollgraph.profiles.engine import Connection, filled, run, sql

# A statement, or a function that gives one when it is needed.
Definition = str | Callable[[], str]

_STATEMENT = re.compile(r"^CREATE \S+ (\w+).*?;$", re.MULTILINE | re.DOTALL)
# After FROM or JOIN, called as a macro, or handed to one.
_NAMED = re.compile(r"(?:FROM|JOIN)\s+(\w+)|\b(\w++)(?=\()|(?<=\(')(\w+)")
# The shared database's schemas that nothing uses any more. The next one to be made drops them, since garbage can be
# collected in the middle of another query.
_unused: deque[str] = deque()


def _drop_unused(database: Connection) -> None:
    with suppress(IndexError):
        while True:
            database.execute(f"DROP SCHEMA IF EXISTS {_unused.popleft()} CASCADE")


@functools.cache
def definitions_in(path: str) -> dict[str, str]:
    """The statements of a SQL file, by the name that each creates."""
    return {found[1]: found[0] for found in _STATEMENT.finditer(sql(path))}


@functools.lru_cache(maxsize=1_024)
def _names_in(script: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys("".join(groups) for groups in _NAMED.findall(script)))


class Schema:
    """Its definitions may use each other, and those of the schema that it is `built_on`."""

    def __init__(
        self,
        database: Connection,
        definitions: Mapping[str, Definition],
        fragments: Mapping[str, str],
        built_on: "Schema | None" = None,
        name: str | None = None,
        *,
        is_shared: bool = False,
    ) -> None:
        """`is_shared` says that the database is the one for small data, which outlasts the schema."""
        self.name = name or f"s{uuid.uuid4().hex}"
        self.database = database
        self._pending = dict(definitions)
        self.fragments = fragments
        self._built_on = built_on
        self._lock = threading.RLock()
        self._creator = database.cursor()
        self._creator.execute(f"CREATE SCHEMA IF NOT EXISTS {self.name}; {self._entering}")
        self.is_shared = is_shared
        if is_shared:
            _drop_unused(self._creator)
            weakref.finalize(self, _unused.append, self.name)

    @property
    def _entering(self) -> str:
        return f"SET search_path = '{self.name}{f',{self._built_on.name}' if self._built_on else ''}'"

    def cursor(self) -> Connection:
        """Call `prepare` before it runs anything."""
        return run(self.database.cursor(), self._entering)

    def prepare(self, script: str) -> None:
        """Create what the script names."""
        for name in _names_in(script):
            self.create(name)

    def create(self, name: str) -> None:
        """Nothing happens if it exists, or if it is not one of the definitions."""
        with self._lock:
            if (definition := self._pending.get(name)) is not None:
                statement = definition if isinstance(definition, str) else definition()
                for needed in _names_in(statement):
                    if needed != name:
                        self.create(needed)
                run(self._creator, filled(statement, self.fragments))
                del self._pending[name]
            elif self._built_on:
                self._built_on.create(name)
