"""Whether a policy keeps to its task's action mask, as Taxi gives in `info["action_mask"]`."""

from collections.abc import Iterator
from dataclasses import replace

from arena.core.errors import PolicyFileError
from arena.importers.meaning.interpretation import Interpretation
from arena.policy.q_policy import within_action_mask


def mask_variants(interpretation: Interpretation) -> Iterator[Interpretation]:
    """The `interpretation` without the mask and with it, as far as --illegal leaves that open."""
    env = interpretation.env
    layout = interpretation.layout
    if layout.illegal == "allow" and env.seats > 1:
        raise PolicyFileError(
            f"{env.spec} allows no illegal move. "
            "Give `--illegal random` or `--illegal forfeit`, or leave it out."
        )
    if not env.has_action_mask or layout.illegal not in (None, "mask"):
        yield interpretation
        return
    if layout.illegal is None:
        yield replace(interpretation, layout=replace(layout, illegal="allow"))
    masked = within_action_mask(interpretation.artifact)
    yield Interpretation(replace(layout, illegal="mask"), masked, env)
