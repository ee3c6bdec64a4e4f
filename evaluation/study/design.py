"""The questions of each study, and the sampling of a participant's trials."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from styleflow.data.pair import Pair
from styleflow.errors import StyleFlowError
from styleflow.text.instructions import DetailLevel

from ..conditions import Condition
from ..splits import EvaluationSplit, describe_pairs
from ..training_overlap import find_training_overlap, read_overlap_ids

TRIAL_COUNT, _MAX_STIMULI_PER_TRIAL = 8, 3
_GROUND_TRUTH = "ground truth"
_LEVELS: tuple[DetailLevel, ...] = ("high", "medium", "low")


class Question(NamedTuple):
    name: str
    text: str
    min_rating: int | None = None  # ratings go up to 5 in steps of 0.5; None asks for yes or no

    @property
    def choices(self) -> dict[str, float]:
        if self.min_rating is None:
            return {"yes": 1, "no": 0}
        return {f"{step / 2:g}": step / 2 for step in range(2 * self.min_rating, 11)}


QUESTIONS = {
    "instructions": (
        Question("quality", "How would you evaluate this text?", 1),
        Question("grounding", "Do you think this instruction is aligned with the image?"),
    ),
    "generation": (
        Question("quality", "How do you rate the visual quality of the image?", 0),
        Question(
            "compatibility", "How compatible do you think the top and bottom are as a pair?", 0
        ),
        Question("fake", "Do you think that this image is generated?"),
    ),
}


class Stimulus(NamedTuple):
    item: str
    reference: str  # path of the image that the trial displays above its stimuli
    method: str
    level: str
    content: str  # what is rated: an instruction, or an image's path


class StudyDesign:
    def __init__(self, splits: Sequence[EvaluationSplit], methods: Sequence[Path] | None) -> None:
        """`methods` has one image directory per method, or is None for the instruction study."""
        self.kind = "instructions" if methods is None else "generation"
        self._stimuli: dict[str, dict[str, list[Stimulus]]] = defaultdict(dict)  # by level and item
        self.notes: list[str] = []  # what the study omits
        for split in splits:
            if methods is None:
                self._add_instructions(split)
            else:
                self._add_images(split, methods)
        item_counts = {level: len(items) for level, items in self._stimuli.items()}
        if max(item_counts.values(), default=0) < TRIAL_COUNT:
            raise StyleFlowError(
                f"The study needs {TRIAL_COUNT} items with instructions, and --split has "
                f"{max(item_counts.values(), default=0)}. {' '.join(self.notes)} Add rows, or run "
                "`python -m trainer enrich`."
            )
        for level, count in item_counts.items():
            if count < TRIAL_COUNT:
                self.notes.append(f"The {level} level is omitted: it has only {count} items.")
                del self._stimuli[level]

    def sample_trials(self, participant_index: int) -> list[list[Stimulus]]:
        """The level cycle continues across participants: 3 levels do not divide TRIAL_COUNT."""
        rng, levels = random.SystemRandom(), list(self._stimuli)
        trials: dict[str, list[Stimulus]] = {}  # by item
        first_index = participant_index * TRIAL_COUNT
        for index in range(first_index, first_index + TRIAL_COUNT):
            stimuli_by_item = self._stimuli[levels[index % len(levels)]]
            item = rng.choice(list(stimuli_by_item.keys() - trials.keys()))
            stimuli = stimuli_by_item[item]
            # As in the paper's Appendix C, the ground truth is sampled like any other candidate.
            trials[item] = rng.sample(stimuli, min(_MAX_STIMULI_PER_TRIAL, len(stimuli)))
        return rng.sample(list(trials.values()), TRIAL_COUNT)

    def _add_instructions(self, split: EvaluationSplit) -> None:
        incomplete = [pair for pair in split.items if not _has_all_levels(pair)]
        if incomplete:
            description = describe_pairs(incomplete, "without a high, medium and low instruction")
            self.notes.append(f"Not shown: {description}.")
        for pair in split.deduplicate_targets(list(filter(_has_all_levels, split.items))):
            item = f"{split.dataset}/{pair.id}"
            stimuli = [Stimulus(item, pair.target, "", key, getattr(pair, key)) for key in _LEVELS]
            self._stimuli["all"][item] = stimuli  # one trial shows all levels

    def _add_images(self, split: EvaluationSplit, methods: Sequence[Path]) -> None:
        names = [directory.resolve().name for directory in methods]
        if not names or len({*names, _GROUND_TRUTH}) <= len(names):
            raise StyleFlowError(f"--methods needs directories with distinct names, got {names}.")
        overlap_ids = {pair.id for pair in find_training_overlap(split)}
        for root in methods:
            overlap_ids |= read_overlap_ids(root, split.dataset)
        if overlap := [pair for pair in split.items if pair.id in overlap_ids]:
            self.notes.append(f"Not shown: {describe_pairs(overlap, 'with a training target')}.")
        conditions = [Condition("plain", level) for level in _LEVELS]
        for level, condition in zip(_LEVELS, conditions, strict=True):
            pairs = [pair for pair in split.get_items(condition) if pair.id not in overlap_ids]
            paths_by_method = {_GROUND_TRUTH: [pair.target for pair in pairs]}
            for name, root in zip(names, methods, strict=True):
                # A method with no text input has images only for the template level.
                uses_text = any(split.get_directory(root, other).is_dir() for other in conditions)
                source = condition if uses_text else Condition("plain", "template")
                paths_by_method[name] = split.find_images(root, source, pairs)
            for index, pair in enumerate(pairs):
                item = f"{split.dataset}/{pair.id}"
                self._stimuli[level][item] = [
                    Stimulus(item, pair.seed, name, level, paths[index])
                    for name, paths in paths_by_method.items()
                ]


def _has_all_levels(pair: Pair) -> bool:
    return all(getattr(pair, level) for level in _LEVELS)
