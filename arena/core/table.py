"""The one shape of every result, whether it ends as a DataFrame, a file or text on a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class ResultTable:
    """Flat rows, and facts `about` the whole. `None` stands where a figure does not apply.

    `rows` may be a generator that reads the database page by page, and can then be read only once.
    """

    fields: Sequence[str]
    rows: Iterable[Sequence[Any]]
    about: Record = field(default_factory=dict)

    @classmethod
    def of(
        cls, fields: Sequence[str], records: Iterable[Mapping[str, Any]], /, **about: Any
    ) -> "ResultTable":
        return cls(fields, [[record[name] for name in fields] for record in records], about)

    def records(self) -> Iterator[Record]:
        return (dict(zip(self.fields, row, strict=True)) for row in self.rows)
