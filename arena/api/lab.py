"""Training policies straight into the registry."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from arena.api import names
from arena.api.base import T
from arena.api.registry import Registry
from arena.core.errors import require
from arena.store.policies import Version


class Lab(Registry[T]):
    def train(
        self,
        kind: str,
        name: str,
        *,
        env: str | None = None,
        description: str = "",
        tags: Sequence[str] = (),
        **settings: Any,
    ) -> Version:
        """Train a `q-table` or a `network`, and register it."""
        from arena.training.settings import Settings
        from arena.training.tabular import train_table

        require(kind in ("q-table", "network"), f"arena trains a q-table or a network, not {kind!r}.")
        tags = names.check_policy(name, description, tags)
        chosen = Settings(**{"episodes": 50_000 if kind == "q-table" else 500, **settings})
        if kind == "q-table":
            artifact = train_table(names.environment(env), chosen)
        else:
            from arena.training.fitting import train_network

            artifact = train_network(names.environment(env), chosen, self._progress)
        return self._add(name, artifact, f"train {kind}", {"training": asdict(chosen)}, description, tags)
