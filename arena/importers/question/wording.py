"""Asking which of several interpretations of a file is meant."""

from collections.abc import Mapping, Sequence

from arena.core.errors import AmbiguousFileError, Choice, Question
from arena.envs.base import SEATS
from arena.envs.tabular import tabular
from arena.importers.layout import Layout, mention
from arena.importers.meaning.interpretation import Interpretation
from arena.importers.question.topics import TOPICS, UNSTATED, Topic
from arena.play.samples import sample_games

_SAMPLE_SECONDS = 2.0  # for all interpretations together
_MOST_SAMPLED = 48

Options = Mapping[str, str]
Scores = Mapping[str, float]


def ambiguity_error(interpretations: Sequence[Interpretation]) -> AmbiguousFileError:
    """The error that asks each open question once, with its choices and how they play."""
    candidates = _differing_options(interpretations)
    if tabular(interpretations[0].env):
        scores = list(map(_exact_scores, interpretations))
    elif len(interpretations) <= _MOST_SAMPLED:
        seconds = _SAMPLE_SECONDS / len(interpretations)
        scores = [_sampled_scores(interpretation, seconds) for interpretation in interpretations]
    else:
        scores = [{} for _ in interpretations]
    questions = _questions(candidates, scores)
    lines = ["say how it was trained. Go by the training code, since the best score may be wrong."]
    for question in questions:
        lines += ["", question["text"]]
        for choice in question["choices"]:
            lines += [f"  {mention(choice['options'])}", f"      {choice['text']}"]
    lines += ["", "If none of these fits, give your own code with --loader (docs/loaders.md)."]
    return AmbiguousFileError("\n".join(lines), candidates, scores, questions)


def _differing_options(interpretations: Sequence[Interpretation]) -> list[dict[str, str]]:
    """Each interpretation's options, without those on which they all agree."""
    defaults = Layout.of(UNSTATED)
    each = [interpretation.layout.over(defaults).options() for interpretation in interpretations]
    names = dict.fromkeys(name for options in each for name in options)
    differing = [name for name in names if len({options.get(name) for options in each}) > 1]
    return [{name: options[name] for name in differing if name in options} for options in each]


def _questions(candidates: Sequence[Options], scores: Sequence[Scores]) -> list[Question]:
    """The open questions. Those that matter only after some answers to the others come last."""
    always: list[Question] = []
    sometimes: list[Question] = []
    for topic in TOPICS:
        answers = [topic.answer(options) for options in candidates]
        choices = _choices(topic, answers, scores)
        if len(choices) > 1:
            question = Question(text=topic.question(answers), choices=choices)
            place = always if all(answers) else sometimes
            place.append(question)
    if always or sometimes:
        return always + sometimes
    choices = [
        Choice(text=_evidence([own]), options=dict(options))
        for options, own in zip(candidates, scores, strict=True)
        if options
    ]
    return [Question(text="Which of these is it?", choices=choices)]


def _choices(topic: Topic, answers: Sequence[Options], scores: Sequence[Scores]) -> list[Choice]:
    by_answer: dict[tuple[tuple[str, str], ...], list[Scores]] = {}
    for answer, own in zip(answers, scores, strict=True):
        if answer:
            by_answer.setdefault(tuple(answer.items()), []).append(own)
    return [
        Choice(text=f"{topic.in_words(dict(pairs))} {_evidence(own)}".strip(), options=dict(pairs))
        for pairs, own in by_answer.items()
    ]


def _evidence(scores: Sequence[Scores]) -> str:
    """How it plays with some answer, which is a range while other questions are open."""
    if not all(scores):
        return ""
    means = [sum(own.values()) / len(own) for own in scores]
    is_return = "return" in scores[0]
    ends = [f"{end:.4g}" if is_return else f"{end:.0%}" for end in (min(means), max(means))]
    span = " to ".join(dict.fromkeys(ends))
    return f"(earns {span})" if is_return else f"(beats random {span})"


def _exact_scores(interpretation: Interpretation) -> Scores:
    """Its chance of beating random by seat, or its return."""
    scores = interpretation.metrics[:, 0].tolist()
    if interpretation.env.seats == 1:
        return {"return": scores[0]}
    return {SEATS[seat]: score for seat, score in zip(interpretation.seats, scores, strict=True)}


def _sampled_scores(interpretation: Interpretation, seconds: float) -> Scores:
    env = interpretation.env

    scores = {}
    for seat in interpretation.seats:
        returns = sample_games(env, interpretation.policy, seat, seconds / env.seats).returns
        if env.seats == 1:
            return {"return": float(returns.mean())}
        scores[SEATS[seat]] = float((returns[:, seat] > returns[:, 1 - seat]).mean())
    return scores
