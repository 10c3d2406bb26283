"""One joint Bradley-Terry fit: the first seat's expected score is logistic(first - second + first move)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from arena.core.arrays import Floats, Ints, normalised
from arena.stats.scores import ELO_PER_LOGIT

_RIDGE = 1e-13
_SURE_GAMES = 1000  # what a sweep that is certain counts as, for its bound


@dataclass(frozen=True)
class Seatings:
    """Arrays [seatings]: who sat `first` and `second`, and the first seat's score, its variance and its games."""

    first: Ints
    second: Ints
    scores: Floats
    variances: Floats
    games: Ints


@dataclass(frozen=True)
class Fit:
    """Arrays [players], in Elo points. Ratings compare only within one of the `groups`, which never met each other.

    Where `unbounded` is 1, the results fit any higher rating even better, and `elo` is a lower bound: what one more
    game, drawn, in each clean sweep would give. -1 is the opposite. `first_move` is None if the games do not show it.
    """

    elo: Floats
    errors: Floats
    unbounded: Ints
    groups: Ints
    first_move: float | None


def fit(seatings: Seatings, players: int, anchor: int | None) -> Fit:
    """`anchor` is rated 0. In a group without it, the bounded ratings have a mean of 0."""
    rows = np.arange(len(seatings.first))
    places = (
        np.tile(rows, 3),
        np.concatenate([seatings.first, seatings.second, np.full(len(rows), players)]),
    )
    design = csr_array(
        (np.repeat([1.0, -1.0, 1.0], len(rows)), places), shape=(len(rows), players + 1)
    )
    met = csr_array(
        (np.ones(len(rows)), (seatings.first, seatings.second)), shape=(players, players)
    )
    groups = connected_components(met, directed=False)[1]
    # Shifting a group's ratings together changes no score, so the first of each is held at zero during the fit.
    free = np.setdiff1d(np.arange(players + 1), np.unique(groups, return_index=True)[1])
    seat_shows = np.linalg.matrix_rank((design.T @ design).toarray(), hermitian=True) == len(free)
    free = free if seat_shows else free[:-1]
    design, everyone = design[:, free], np.eye(players + 1)[:, free]

    # A rating is unbounded if it keeps moving as the clean sweeps are taken more and more literally.
    swept = np.minimum(seatings.scores, 1 - seatings.scores) < 1e-12
    fits: list[Floats] = [np.zeros(len(free))]
    for doubt in (
        0.5 / (np.where(seatings.variances > 0, seatings.games, _SURE_GAMES) + 1),
        1e-7,
        1e-9,
    ):
        scores = np.where(swept, seatings.scores.clip(doubt, 1 - doubt), seatings.scores)
        fits.append(_maximise(design, scores, fits[-1]))
    centring = _centring(groups, anchor, (everyone @ (fits[3] - fits[2]))[:-1]) @ everyone
    drift = centring @ (fits[3] - fits[2])
    unbounded = (np.sign(drift) * (np.abs(drift) > 0.01)).astype(np.intp)
    logits = fits[1] if unbounded.any() else fits[3]

    # The delta method: how far the fit moves with the sampling noise of the scores.
    sensitivity = cho_solve(_curvature(design, logits), centring.T).T
    noise = (design.T @ diags_array(seatings.variances) @ design).toarray()
    errors = np.sqrt(((sensitivity @ noise) * sensitivity).sum(axis=1).clip(0))
    elo = ELO_PER_LOGIT * np.where(unbounded, centring @ fits[1], centring @ fits[3])
    elo = elo.round(3 if unbounded.any() else 6) + 0.0
    first_move = float(elo[-1]) if seat_shows and not unbounded[-1] else None
    return Fit(elo[:-1], ELO_PER_LOGIT * errors[:-1], unbounded[:-1], groups, first_move)


def _centring(groups: Ints, anchor: int | None, drift: Floats) -> Floats:
    """The matrix that takes the zero of each group from its ratings, and leaves the first-move term alone."""
    together = groups[:, None] == groups
    company = (together & (np.abs(drift[:, None] - drift) < 0.01)).sum(axis=1)
    core = np.where(together, company, 0).argmax(
        axis=1
    )  # one of the largest set whose gaps are all finite
    zero = normalised(together & (np.abs(drift[core, None] - drift) < 0.01))
    if anchor is not None:
        zero[groups == groups[anchor]] = np.arange(len(groups)) == anchor
    centring: Floats = np.eye(len(groups) + 1) - np.pad(zero, (0, 1))
    return centring


def _expected(design: csr_array, logits: Floats) -> Floats:
    expected: Floats = np.exp(-np.logaddexp(0, -(design @ logits)))
    return expected


def _curvature(design: csr_array, logits: Floats) -> tuple[Floats, bool]:
    slopes = _expected(design, logits) * _expected(design, -logits)
    return cho_factor(
        (design.T @ diags_array(slopes) @ design).toarray() + _RIDGE * np.eye(len(logits))
    )


def _maximise(design: csr_array, scores: Floats, logits: Floats) -> Floats:
    """Newton's method, with steps short enough that no seating moves by more than one logit."""
    for _ in range(500):
        step = cho_solve(
            _curvature(design, logits), design.T @ (scores - _expected(design, logits))
        )
        size = np.abs(design @ step).max()
        logits = logits + step / max(1.0, size)
        if size < 1e-6:
            break
    return logits
