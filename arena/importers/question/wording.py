"""Asking which of several interpretations of a file is meant."""

from collections.abc import Mapping, Sequence

from arena.core.errors import AmbiguousFileError
from arena.envs.base import SEATS, Environment
from arena.envs.tabular import tabular
from arena.importers.layout import Layout, mention
from arena.importers.meaning.interpretation import Interpretation

_MAX_LISTED = 24


def ambiguity_error(
    interpretations: Sequence[Interpretation], env: Environment
) -> AmbiguousFileError:
    """The error that lists `interpretations`, each with its options and how it plays `env`."""
    candidates = _differing_options(interpretations)[:_MAX_LISTED]
    scores = [_scores(interpretation) for interpretation in interpretations[:_MAX_LISTED]]

    lines = ["it can be read in ways that play differently, and does not say which is meant.", ""]
    if tabular(env):
        lines.append(f"    {_heading(env)}, and the options")
    for number, (options, score) in enumerate(zip(candidates, scores, strict=True), 1):
        lines.append(f"{number:3} {_score_columns(score)}  {mention(options)}")
    if len(interpretations) > _MAX_LISTED:
        lines.append(f"    and {len(interpretations) - _MAX_LISTED} less usual readings")
    lines.append("")
    lines.append(
        "Give the options that match how it was trained. The best score need not be the right one."
    )
    return AmbiguousFileError("\n".join(lines), candidates, scores)


def _differing_options(interpretations: Sequence[Interpretation]) -> list[dict[str, str]]:
    """Each interpretation's options, without those on which they all agree."""
    defaults = Layout(seats="both")
    each = [interpretation.layout.over(defaults).options() for interpretation in interpretations]
    names = dict.fromkeys(name for options in each for name in options)
    differing = [name for name in names if len({options.get(name) for options in each}) > 1]
    return [{name: options[name] for name in differing if name in options} for options in each]


def _scores(interpretation: Interpretation) -> dict[str, float]:
    """Its chance of beating random by seat, or its return. Empty if they cannot be exact."""
    if not tabular(interpretation.env):
        return {}
    scores = interpretation.metrics[:, 0].tolist()
    if interpretation.env.seats == 1:
        return {"return": scores[0]}
    return {SEATS[seat]: score for seat, score in zip(interpretation.seats, scores, strict=True)}


def _heading(env: Environment) -> str:
    if env.seats == 1:
        return "exact return"
    return "   1st   2nd  % won against random in each seat"


def _score_columns(scores: Mapping[str, float]) -> str:
    if not scores:
        return ""
    if "return" in scores:
        return f"{scores['return']:6.4g}"
    percentages = [f"{100 * scores[seat]:.1f}" if seat in scores else "-" for seat in SEATS]
    return "".join(percentage.rjust(6) for percentage in percentages)
