"""Random weights for the metrics' networks: the compute cost is real, the scores are not."""

from pathlib import Path

import torch
from safetensors.torch import save_file


def save_inception(directory: Path) -> Path:
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    class RandomInception(FeatureExtractorInceptionV3):
        def load_state_dict(self, _: object) -> None:
            """The constructor always loads a checkpoint. Initialize the convolutions instead."""
            generator = torch.Generator().manual_seed(0)
            for weight in self.parameters():
                if weight.ndim == 4:
                    torch.nn.init.kaiming_normal_(weight, generator=generator)

    path = directory / "inception.safetensors"
    torch.save({}, empty_checkpoint := directory / "empty.pth")
    save_file(RandomInception("inception", ["2048"], str(empty_checkpoint)).state_dict(), path)
    return path


def save_alexnet(directory: Path) -> Path:
    from torchvision.models import alexnet

    path = directory / "alexnet.safetensors"
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        save_file(alexnet().features.state_dict(prefix="features."), path)
    return path
