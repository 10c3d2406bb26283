"""Rankings that allow for cycles. `payoffs` [players, players] is what the row earns against the column."""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog, minimize
from scipy.special import logsumexp, softmax

from arena.core.arrays import Floats, normalised


def alpha_rank(payoffs: Floats, alpha: float, population: int = 50, local: bool = True) -> Floats:
    """The share of time that an evolving population spends on each player (Omidshafiei et al., 2019).

    With `local` selection a mutant is judged against one resident, and otherwise against the whole population.
    """
    own = np.diag(payoffs)
    exponent, total = np.zeros(payoffs.shape), np.zeros(payoffs.shape)
    for mutants in range(1, population):
        # The advantage of a mutant (column) over the resident (row).
        mutant = (mutants - 1) * own + (population - mutants) * payoffs.T
        resident = (population - mutants - 1) * own[:, None] + mutants * payoffs
        exponent -= alpha * (
            payoffs.T - payoffs if local else (mutant - resident) / (population - 1)
        )
        total = np.logaddexp(total, exponent)
    takeovers = np.exp(-total)
    return normalised(
        np.abs(null_space((takeovers - np.diag(takeovers.sum(axis=1))).T, rcond=1e-12)).sum(axis=1)
    )


def nash(payoffs: Floats) -> tuple[Floats, Floats]:
    """The equilibrium mix of greatest entropy, and each player's payoff against it (Balduzzi et al., 2018)."""
    payoffs = (payoffs - payoffs.T) / 2
    size, scaled = len(payoffs), payoffs / (np.abs(payoffs).max() or 1)
    # Equilibria form a cone, so one linear program finds every player that some equilibrium uses.
    constraints = np.block([[scaled, np.zeros((size, size))], [-np.eye(size), np.eye(size)]])
    cone = linprog(
        np.repeat([0, -1], size),
        constraints,
        np.zeros(2 * size),
        bounds=[(0, None)] * size + [(0, 1)] * size,
    )
    used = np.asarray(cone.x)[size:] > 0.5

    def dual(prices: Floats) -> tuple[float, Floats]:
        logits = -prices @ scaled[:, used]
        return float(logsumexp(logits)), -scaled[:, used] @ softmax(logits)

    bounds = [(None, None) if tight else (0, None) for tight in used]
    prices = minimize(
        dual,
        np.zeros(size),
        jac=True,
        method="SLSQP",
        bounds=bounds,
        options={"ftol": 1e-18, "maxiter": 2000},
    ).x
    mix = np.zeros(size)
    mix[used] = softmax(-prices @ scaled[:, used])
    return mix, payoffs @ mix
