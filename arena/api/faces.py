"""The calls of all groups, with tables as DataFrames for Python and as plain rows for the command line."""

from typing import TYPE_CHECKING

from arena.api.base import T
from arena.api.classes import Classes
from arena.api.lab import Lab
from arena.api.playing import Playing
from arena.api.report import Reports
from arena.api.upkeep import Upkeep
from arena.core.table import ResultTable
from arena.tournament.schedule import NameTakenError

if TYPE_CHECKING:
    import pandas as pd


class Calls(Lab[T], Classes[T], Reports[T], Playing[T], Upkeep[T]):
    def demo(self) -> T:
        """Train `demo-table` and `demo-network`, and play them in a round robin with `random` and `naive`."""
        self._note("Training a Q-table on 50,000 games and a network on 500.")
        table = self.train(
            "q-table", "demo-table", description="Q-table trained on 50,000 games", tags=["demo"]
        )
        network = self.train(
            "network", "demo-network", description="Network trained on 500 games", tags=["demo"]
        )
        entrants = ["random", "naive", str(table), str(network)]
        try:
            return self.run(entrants, name="demo")
        except NameTakenError:
            return self.run(entrants)


class Arena(Calls["pd.DataFrame"]):
    """A database of policies and games. Tables are DataFrames, with facts about the whole in their `attrs`."""

    def _table(self, table: ResultTable) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(list(table.rows), columns=list(table.fields))
        frame.attrs.update(table.about.items())
        return frame


class Rows(Calls[ResultTable]):
    """Leaves tables as they are, so that they stream and pandas is never loaded."""

    def _table(self, table: ResultTable) -> ResultTable:
        return table
