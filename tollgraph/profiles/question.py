"""One question's own cursor and temporary tables, so that no answer depends on another, or on a thread."""

from collections.abc import Sequence
from typing import Any, Self

from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.engine import run, text_table
from tollgraph.profiles.rates import add_prices, add_rates
from tollgraph.profiles.schemas import Schema

Row = dict[str, Any]


class Question:
    """Reads the profile's views. What it creates must be TEMP, and is gone when it is closed.

    SQL names the values that it needs as `$name`, and they are passed as keywords.
    """

    def __init__(self, views: Schema) -> None:
        self._views = views
        self._cursor = views.cursor()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.close()

    def run(self, script: str, /, **values: Any) -> None:
        """One statement or several. A view or a macro cannot take a value, so make a table instead."""
        self._views.prepare(script)
        run(self._cursor, script, **values)

    def tuples(self, script: str, /, **values: Any) -> list[tuple[Any, ...]]:
        """The rows of the script's last statement."""
        self.run(script, **values)
        return self._cursor.fetchall()

    def rows(self, script: str, /, **values: Any) -> list[Row]:
        found = self.tuples(script, **values)
        names = [column[0] for column in self._cursor.description]
        return [dict(zip(names, row, strict=True)) for row in found]

    def columns(self, script: str, /, **values: Any) -> dict[str, Any]:
        """NumPy arrays by name, for more rows than should each be an object."""
        self.run(script, **values)
        return self._cursor.fetchnumpy()

    def row(self, script: str, /, **values: Any) -> Row:
        return self.rows(script, **values)[0]

    def value(self, script: str, /, **values: Any) -> Any:
        return self.tuples(script, **values)[0][0]

    def add_table(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Rows of text, such as the config's."""
        text_table(self._cursor, name, columns, rows)

    def add_prices(self, calls: str, pricer: Pricer) -> None:
        """Price a table of calls: the view `<calls>_priced` has its rows, with what each costs."""
        add_prices(self._cursor, calls, pricer)

    def add_rates(self, calls: str, pricer: Pricer) -> None:
        """Only the rates of a table of calls, as `<calls>_rates`."""
        add_rates(self._cursor, calls, pricer)
