"""What all plots share."""

from arena.core.table import Record
from arena.reports.wording import entrant

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"]  # Okabe and Ito's
_LONGEST = 28


def shortened(text: str) -> str:
    """A long name loses its middle."""
    return text if len(text) <= _LONGEST else f"{text[:12]}…{text[-15:]}"


def name_of(row: Record, field: str = "policy") -> str:
    return shortened(entrant(row, field))


def scale_of(utility: str) -> int:
    """Scores are drawn in percent."""
    return 100 if utility == "score" else 1
