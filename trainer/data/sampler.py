"""Select each step's samples as a function of `random_seed` and the step index alone.

A resumed or distributed run therefore gets the same samples, with no sampler state to save.
Reordering the calls to `rng` changes the samples of every existing run.
"""

import bisect
import functools
import itertools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from styleflow.config.sizes import Size
from styleflow.data.pair import Pair
from styleflow.sampling.flow import apply_shift
from styleflow.text.instructions import DETAIL_LEVELS

from ..plan import TrainingPlan

SHUFFLE_STREAM, SAMPLE_STREAM, JITTER_STREAM = range(3)  # ids of independent random streams
_VALIDATION_SIGMAS = (0.9, 0.75, 0.55, 0.3)


@dataclass(frozen=True)
class Sample:
    target_path: str
    size: Size
    seed_path: str | None  # None: the seed is dropped
    seed_view_index: int | None  # in range(recipe.seed_views); None: never augmented
    instruction: str
    sigma: float
    noise_seed: int
    mirrored: bool = False


class BatchSampler:
    def __init__(self, plan: TrainingPlan) -> None:
        self.plan, self.recipe = plan, plan.recipe
        # An epoch takes one pair from each group. With balance_targets, a group shares a target.
        groups: dict[str | int, list[Pair]] = defaultdict(list)
        for index, pair in enumerate(plan.train_pairs):
            key = plan.dataset.get_digest(pair.target) if self.recipe.balance_targets else index
            groups[key].append(pair)
        self._groups = list(groups.values())
        self.steps_per_epoch = -(-len(groups) // self.recipe.batch_size)
        sizes = [plan.get_size(group[0]) for group in self._groups]
        self._bucket_ids = np.array([plan.config.sizes.index(size) for size in sizes])
        self._level_weights = dict(zip(DETAIL_LEVELS, self.recipe.level_weights, strict=True))
        self._get_epoch_order = functools.lru_cache(1)(self._shuffle_groups)

    def sample_batch(self, step: int) -> list[Sample]:
        rng = np.random.default_rng([self.recipe.random_seed, SAMPLE_STREAM, step])
        epoch, batch_index = divmod(step, self.steps_per_epoch)
        group_indices = self._get_epoch_order(epoch)[batch_index]
        return [self._sample_from_group(self._groups[index], rng) for index in group_indices]

    def _shuffle_groups(self, epoch: int) -> np.ndarray:
        """Group indices, [steps_per_epoch, batch_size]. The last batch wraps around."""
        batch_size = self.recipe.batch_size
        rng = np.random.default_rng([self.recipe.random_seed, SHUFFLE_STREAM, epoch])
        order = rng.permutation(len(self._groups))
        if self.recipe.batch_by_size:
            buckets = [order[self._bucket_ids[order] == i] for i in np.unique(self._bucket_ids)]
            splits = [np.split(ids, [len(ids) // batch_size * batch_size]) for ids in buckets]
            full_batches, remainder = map(np.concatenate, zip(*splits, strict=True))
            full_batches = rng.permutation(full_batches.reshape(-1, batch_size))
            order = np.concatenate([full_batches.ravel(), remainder])
        return np.resize(order, (self.steps_per_epoch, batch_size))

    def _sample_from_group(self, group: list[Pair], rng: np.random.Generator) -> Sample:
        recipe, pair = self.recipe, group[rng.integers(len(group))]
        level = None
        levels = [level for level in pair.get_instructions() if self._level_weights[level]]
        if levels and rng.random() >= recipe.prompt_dropout:
            # Equivalent to rng.choice, whose argument checks take most of a sample's time.
            bounds = list(itertools.accumulate(self._level_weights[level] for level in levels))
            level = levels[bisect.bisect(bounds, rng.random() * bounds[-1])]
        timestep = rng.random() if recipe.times == "uniform" else float(expit(rng.normal()))
        keep_seed = self.plan.uses_seeds and rng.random() >= recipe.seed_dropout
        return Sample(
            target_path=pair.target,
            size=self.plan.get_size(pair),
            seed_path=pair.seed if keep_seed else None,
            seed_view_index=int(rng.integers(recipe.seed_views)),
            instruction=getattr(pair, level) if level else "",
            sigma=apply_shift(timestep, recipe.time_shift),
            noise_seed=int(rng.integers(2**63)),
            mirrored=recipe.mirror_targets and rng.random() < 0.5,
        )


def get_validation_samples(plan: TrainingPlan) -> list[Sample]:
    """Each validation pair at four fixed sigmas, with its most detailed instruction."""
    samples: list[Sample] = []
    for sigma, pair in itertools.product(_VALIDATION_SIGMAS, plan.validation_pairs):
        size, noise_seed = plan.get_size(pair), len(samples)
        seed = pair.seed if plan.uses_seeds else None
        instruction = next(iter(pair.get_instructions().values()), "")
        samples.append(Sample(pair.target, size, seed, None, instruction, sigma, noise_seed))
    return samples
