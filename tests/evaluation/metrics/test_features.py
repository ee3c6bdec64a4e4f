import torch

from evaluation.metrics.backbones import Backbones
from evaluation.metrics.features import FeatureCache
from tests.support.paths import SEED_PATH


def test_features_persist_in_the_cache_directory(directory):
    path, features = str(SEED_PATH), FeatureCache(Backbones(), cache_directory=directory)
    features.get_embeddings("colour", [path])
    assert list((directory / "features").glob("*/*"))
    reloaded = FeatureCache(Backbones(), cache_directory=directory).get_embeddings("colour", [path])
    assert torch.equal(reloaded, features.get_embeddings("colour", [path]))


def test_features_are_computed_without_a_writable_cache(directory):
    cache_directory = directory / "cache"
    cache_directory.touch()  # unlike a read-only directory, a file also stops the root user
    path, features = str(SEED_PATH), FeatureCache(Backbones(), cache_directory)
    assert features.get_embeddings("colour", [path]).shape == (1, 3)
