"""Draws settings.png, the effect of the discount and of epsilon on Q-learning against random."""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import arena

SETTINGS = {"discount": [0.1, 0.5, 0.9, 1.0], "epsilon": [0.0, 0.1, 0.5, 1.0]}
STYLES = [("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"), ("#CC79A7", "D")]

SEEDS = 5


def mean_curve(db, setting, value):
    """The exact score against random by episodes trained, averaged over the seeds."""
    curves = []
    for seed in range(SEEDS):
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
        progress = db.progress(name, against="random")
        curves.append(progress.set_index("episodes")["score"])
    return sum(curves) / len(curves)


def main():
    figure = Figure((10, 4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    with tempfile.TemporaryDirectory() as folder, arena.Arena(Path(folder, "arena.db")) as db:
        for axes, setting in zip(panels, SETTINGS, strict=True):
            for value, (colour, marker) in zip(SETTINGS[setting], STYLES, strict=True):
                percentages = 100 * mean_curve(db, setting, value)
                axes.plot(percentages, color=colour, marker=marker, label=f"{setting} {value}")
            axes.set(xlabel="episodes", ylabel="exact score against random, %")
            axes.legend()
    figure.savefig(Path(__file__).with_name("settings.png"), dpi=90)


if __name__ == "__main__":
    main()
