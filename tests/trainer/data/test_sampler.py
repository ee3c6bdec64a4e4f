from collections import Counter

import pytest

from tests.support.synthetic_data import create_benchmark
from tests.trainer.helpers import create_plan
from trainer.data.sampler import BatchSampler


def test_epoch_contains_each_pair_once(benchmark_directory, flux_directory):
    plan = create_plan(benchmark_directory, flux_directory, batch_size=4)
    sampler = BatchSampler(plan)
    second_epoch = sampler.sample_batch(2) + sampler.sample_batch(3)
    actual = Counter(sample.target_path for sample in second_epoch)
    assert actual == Counter(pair.target for pair in plan.train_pairs)


def test_levels_and_dropout_follow_the_recipe(benchmark_directory, flux_directory):
    plan = create_plan(benchmark_directory, flux_directory, batch_size=4)
    sampler = BatchSampler(plan)
    samples = [sample for step in range(1000) for sample in sampler.sample_batch(step)]
    levels = {
        text: level for pair in plan.train_pairs for level, text in pair.get_instructions().items()
    }
    level_counts = Counter(levels.get(sample.instruction) for sample in samples)
    frequencies = [count / 4000 for _, count in level_counts.most_common()]
    assert frequencies == pytest.approx([0.225] * 4 + [0.1], abs=0.02)
    dropped_seed_count = sum(sample.seed_path is None for sample in samples)
    assert dropped_seed_count / 4000 == pytest.approx(0.05, abs=0.01)


def test_each_benchmark_is_batched_at_its_own_size(flux_directory, directory):
    for name in ("FashionVC", "ExpReduced", "Custom"):
        create_benchmark(directory / name, 4, 0, 0)
    plan = create_plan(directory, flux_directory, batch_size=4, aspects=(0.67, 1.5))
    assert plan.config.sizes == ((64, 96), (128, 128), (224, 224))
    for step in range(6):
        assert len({sample.size for sample in BatchSampler(plan).sample_batch(step)}) == 1
