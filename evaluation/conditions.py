"""Experimental conditions: the detail levels, ablations and reference rows of an evaluation."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from styleflow.data.pair import Pair
from styleflow.errors import StyleFlowError
from styleflow.text.instructions import DetailLevel

NO_INSTRUCTION = "no instruction"
_DIVERSITY_SAMPLE_COUNT = 3
_AUTHORS_LEVEL_NAMES = {"high": "detailed", "template": "dif"}
_KIND_LABELS = {  # stored in the row keys of results.json and items.csv
    "empty": "empty instruction",
    "blank": "blank seed",
    "shuffled": "shuffled seeds",
    "base": "base alone",
    "vae": "true photo through the VAE",
    "random": "random catalogue item",
}


@dataclass(frozen=True)
class Condition:
    kind: str  # "plain" (no ablation), "noise" (plain with other noise), or a key of _KIND_LABELS
    level: DetailLevel | None = None
    sample_index: int = 0  # nonzero only for "noise", whose samples measure diversity

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.level, _KIND_LABELS.get(self.kind)])) or NO_INSTRUCTION

    @property
    def directory_name(self) -> str:
        level = _AUTHORS_LEVEL_NAMES.get(self.level or "", self.level)
        names = {"plain": "prompt", "empty": "prompt_empty", "noise": f"noise{self.sample_index}"}
        return "_".join(filter(None, [names.get(self.kind, self.kind), level]))

    def includes_pair(self, pair: Pair) -> bool:
        """A pair with a blank instruction is omitted only from the conditions of that level."""
        return not self.level or bool(self.get_instruction(pair))

    def get_instruction(self, pair: Pair) -> str:
        return str(getattr(pair, self.level)) if self.level else ""


def list_conditions(
    item_counts: Mapping[DetailLevel, int],
    ablation_levels: Sequence[DetailLevel],
    extras: Collection[str],
) -> list[Condition]:
    """`item_counts` has the levels to score, most detailed first."""
    if unscored := set(ablation_levels) - set(item_counts):
        raise StyleFlowError(
            f"--ablation-levels {min(unscored)} is not among the scored levels "
            f"({', '.join(item_counts) or 'none'}). Add it to --levels, or pass another level."
        )
    scored: Sequence[DetailLevel | None] = [*item_counts] or [None]  # None: no pair has text
    ablated: Sequence[DetailLevel | None] = ablation_levels or [_select_ablation_level(item_counts)]
    conditions = [Condition("plain", level) for level in scored]
    if "empty" in extras and item_counts:
        conditions.append(Condition("empty"))
    for kind in ("blank", "shuffled", "base"):
        conditions += [Condition(kind, level) for level in ablated if kind in extras]
    if "vae" in extras:
        conditions.append(Condition("vae"))
    if "diversity" in extras:
        indices = range(1, _DIVERSITY_SAMPLE_COUNT + 1)
        conditions += [Condition("noise", ablated[0], index) for index in indices]
    return conditions


def _select_ablation_level(item_counts: Mapping[DetailLevel, int]) -> DetailLevel | None:
    """Return low, or else the least detailed level. Skip levels that are blank in most pairs."""
    min_count = max(item_counts.values(), default=0) / 2
    levels = [level for level, count in item_counts.items() if count >= min_count]
    return "low" if "low" in levels else next(reversed(levels), None)
