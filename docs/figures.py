"""Draws settings.png, the effect of the discount and of epsilon on Q-learning against random."""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import arena

SETTINGS = {"discount": [0.1, 0.5, 0.9, 1.0], "epsilon": [0.0, 0.1, 0.5, 1.0]}
STYLES = [("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"), ("#CC79A7", "D")]

figure = Figure((10, 4), layout="constrained")
with tempfile.TemporaryDirectory() as folder, arena.Arena(Path(folder, "arena.db")) as db:
    for axes, (setting, values) in zip(
        figure.subplots(1, 2, sharey=True), SETTINGS.items(), strict=True
    ):
        for value, (colour, marker) in zip(values, STYLES, strict=True):
            curves = []
            for seed in range(5):
                name = f"{setting} {value} {seed}"
                db.train(
                    "q-table",
                    name,
                    opponent="random",
                    learning_rate=0.1,
                    checkpoint_every=5000,
                    seed=seed,
                    **{setting: value},
                )
                curves.append(db.progress(name, against="random").set_index("episodes")["score"])
            axes.plot(
                100 * sum(curves) / len(curves),
                color=colour,
                marker=marker,
                label=f"{setting} {value}",
            )
        axes.set(xlabel="episodes", ylabel="exact score against random, %")
        axes.legend()
figure.savefig(Path(__file__).with_name("settings.png"), dpi=90)
