"""Rankings that allow for cycles.

`payoffs` [players, players] is what the row earns against the column.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog, minimize
from scipy.special import logsumexp, softmax

from arena.core.arrays import Floats, Mask, normalised


def alpha_rank(payoffs: Floats, alpha: float, population: int = 50, local: bool = True) -> Floats:
    """The share of time that an evolving population spends on each player.

    See Omidshafiei et al. (2019).

    Args:
        payoffs: What the row earns against the column.
        alpha: The intensity of selection.
        population: The number of individuals.
        local: Whether a mutant is judged against one resident, or the whole population.
    """
    # In each matrix the row is the resident, and the column is the mutant.
    self_payoffs = np.diag(payoffs)
    exponent = np.zeros(payoffs.shape)
    log_total = np.zeros(payoffs.shape)
    for mutants in range(1, population):
        if local:
            advantage = payoffs.T - payoffs
        else:
            residents = population - mutants
            mutant_fitness = (mutants - 1) * self_payoffs + residents * payoffs.T
            resident_fitness = (residents - 1) * self_payoffs[:, None] + mutants * payoffs
            advantage = (mutant_fitness - resident_fitness) / (population - 1)
        exponent -= alpha * advantage
        log_total = np.logaddexp(log_total, exponent)
    fixation = np.exp(-log_total)  # the chance that one mutant takes over
    generator = fixation - np.diag(fixation.sum(axis=1))
    stationary = null_space(generator.T, rcond=1e-12)
    return normalised(np.abs(stationary).sum(axis=1))


def nash(payoffs: Floats) -> tuple[Floats, Floats]:
    """The equilibrium mix of greatest entropy, and each player's payoff against it.

    See Balduzzi et al. (2018). Only the antisymmetric part of `payoffs` counts.
    """
    payoffs = (payoffs - payoffs.T) / 2
    players = len(payoffs)
    scaled = payoffs / (np.abs(payoffs).max() or 1)
    used = _support(scaled)

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        """The dual of maximising the entropy, and its gradient."""
        logits = -multipliers @ scaled[:, used]
        return float(logsumexp(logits)), -scaled[:, used] @ softmax(logits)

    # A used player earns exactly zero against the mix, and any other earns at most that.
    bounds = [(None, None) if is_used else (0, None) for is_used in used]
    solution = minimize(
        dual,
        np.zeros(players),
        jac=True,
        method="SLSQP",
        bounds=bounds,
        options={"ftol": 1e-18, "maxiter": 2000},
    )
    mix = np.zeros(players)
    mix[used] = softmax(-solution.x @ scaled[:, used])
    return mix, payoffs @ mix


def _support(payoffs: Floats) -> Mask:
    """Which players some equilibrium of the antisymmetric `payoffs` uses.

    Unnormalised equilibria form a cone, so one linear program finds them all. Its variables are
    each player's weight, then a mark of at most 1 and at most that weight. It maximises the marks.
    """
    players = len(payoffs)
    identity = np.eye(players)
    costs = np.repeat([0, -1], players)
    constraints = np.block([[payoffs, np.zeros((players, players))], [-identity, identity]])
    bounds = [(0, None)] * players + [(0, 1)] * players
    solution = linprog(costs, constraints, np.zeros(2 * players), bounds=bounds)
    marks = np.asarray(solution.x)[players:]
    return marks > 0.5
