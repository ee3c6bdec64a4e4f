import shutil

import pytest
import torch
import transformers

from evaluation.__main__ import main
from evaluation.conditions import Condition
from evaluation.splits import select_splits
from styleflow.data.dataset import load_pairs
from styleflow.text.instructions import DETAIL_LEVELS
from tests.support.processes import to_argv
from tests.support.random_weights import save_alexnet


@pytest.fixture(scope="session")
def siglip_directory(shared_directory):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "image_size": 32, "patch_size": 8}
    config = transformers.SiglipVisionConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    transformers.SiglipVisionModel(config).save_pretrained(shared_directory / "small siglip")
    return shared_directory / "small siglip"


@pytest.fixture(scope="session")
def alexnet_path(shared_directory):
    return save_alexnet(shared_directory)


@pytest.fixture(scope="session")
def scoring_flags(siglip_directory, alexnet_path):
    weights = ["--siglip", siglip_directory, "--alexnet-weights", alexnet_path]
    return to_argv(*weights, "--lpips-size", 64, "--metrics", "lpips", "catalog")


@pytest.fixture(scope="session")
def score_directory(scoring_flags):
    """A function that runs `python -m evaluation --generated` in this process."""

    def run_scoring(data, generated, output, *flags):
        main(to_argv(data, "-o", output, "--generated", generated, *scoring_flags, *flags))
        return output

    return run_scoring


@pytest.fixture(scope="session")
def method_directories(benchmark_directory, shared_directory):
    """Two methods' images: each item's own target ("oracle") and the previous one ("shifted")."""
    [split] = select_splits(load_pairs([benchmark_directory]), "test")
    for name, shift in {"oracle": 0, "shifted": 1}.items():
        for level in DETAIL_LEVELS:
            for index, pair in enumerate(split.items):
                path = split.get_image_path(
                    shared_directory / name, Condition("plain", level), pair
                )
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(split.items[index - shift].target, path)
    return shared_directory / "oracle", shared_directory / "shifted"


@pytest.fixture(scope="session")
def oracle_run(benchmark_directory, method_directories, score_directory, shared_directory):
    output, name = shared_directory / "oracle scores", "=50% <true> & real_"
    return score_directory(benchmark_directory, method_directories[0], output, "--name", name)


@pytest.fixture(scope="session")
def shifted_run(benchmark_directory, method_directories, score_directory, shared_directory):
    output = shared_directory / "shifted scores"
    return score_directory(benchmark_directory, method_directories[1], output)
