"""The one shape of every result, whether it ends as a DataFrame, a file or text on a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class ResultTable:
    """Flat rows, in which `None` stands where a figure does not apply.

    Attributes:
        fields: The names of the columns.
        rows: May be a generator that reads the database page by page, and is then read only once.
        about: Facts about the whole, which users get as a DataFrame's `attrs`.
        for_drawing: What only a drawing of the table needs.
    """

    fields: Sequence[str]
    rows: Iterable[Sequence[Any]]
    about: Record = field(default_factory=dict)
    for_drawing: Record = field(default_factory=dict)

    @classmethod
    def of(
        cls, fields: Sequence[str], records: Iterable[Mapping[str, Any]], /, **about: Any
    ) -> "ResultTable":
        """The table of those `fields` of each record."""
        return cls(fields, [[record[name] for name in fields] for record in records], about)

    def drawn_with(self, **for_drawing: Any) -> "ResultTable":
        return replace(self, for_drawing=for_drawing)

    def records(self) -> Iterator[Record]:
        return (dict(zip(self.fields, row, strict=True)) for row in self.rows)
