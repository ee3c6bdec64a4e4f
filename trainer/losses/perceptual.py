"""A perceptual loss on latents, which needs no VAE decoding.

Latent MSE barely penalizes missing creases and seams, so a small model omits them. This network's
features are sensitive to them. It is distilled from DINOv2 on the run's own targets.
"""

import itertools
import statistics

import torch
from accelerate import Accelerator
from einops import rearrange
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import gelu, mse_loss, normalize
from tqdm import tqdm
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from styleflow.errors import StyleFlowError
from styleflow.images.tensors import images_to_tensor
from styleflow.models.hub import fetch_files, load_submodel
from styleflow.storage.hashing import hash_values
from styleflow.storage.tensor_cache import TensorCache

from ..data.cache import EncodingCache, ImageVariant
from ..plan import TrainingPlan

_FEATURE_DIM = 128
# Not SigLIP: the evaluation ranks with it, so training against it would inflate the metrics.
_TEACHER_ID = "facebook/dinov2-small"
_TEACHER_LAYERS = (5, 12)  # texture features and part features
_CACHE_VERSION = 1  # increment when the same images would train a different network
_MAX_TRAINING_PIXELS = 80_000_000
_EPOCH_COUNT = 20
_BATCH_SIZE = 12
_LATENT_NOISE_STD = 0.1  # makes the features insensitive to invisible differences


class LatentPerceptualLoss(nn.Module):
    scales: Tensor  # each feature map's mean squared difference between unrelated images

    def __init__(self, latent_channels: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(latent_channels, 48, 3, padding=1)
        self.to_tokens = nn.Conv2d(48, _FEATURE_DIM, 4, stride=2, padding=1)
        self.blocks = nn.ModuleList(
            nn.Conv2d(_FEATURE_DIM, _FEATURE_DIM, 3, padding=d, dilation=d) for d in (1, 2, 1)
        )
        self.context = nn.Conv2d(_FEATURE_DIM, _FEATURE_DIM, 1)
        self.head = nn.Conv2d(_FEATURE_DIM, _FEATURE_DIM, 1)
        self.register_buffer("scales", torch.ones(3))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """The distance per sample, [B]: 0 for equal latents, and about 1 for unrelated images."""
        return (self.compute_feature_errors(first, second) / self.scales).mean(dim=1)

    def extract_features(self, latents: Tensor) -> list[Tensor]:
        """Two hidden feature maps and the predicted teacher features, at half the resolution."""
        latents = latents.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        x = self.to_tokens(gelu(self.stem(latents)))
        x = x + (shallow := gelu(self.blocks[0](gelu(x))))
        x = x + gelu(self.blocks[1](x) + self.context(x.mean(dim=(2, 3), keepdim=True)))
        x = x + (deep := gelu(self.blocks[2](x)))
        return [shallow, deep, self.head(x)]

    def compute_feature_errors(self, first: Tensor, second: Tensor) -> Tensor:
        """The mean squared difference of each feature map, [B, 3]."""
        pairs = zip(self.extract_features(first), self.extract_features(second), strict=True)
        return torch.stack([(a - b).float().square().mean(dim=(1, 2, 3)) for a, b in pairs], 1)


def load_perceptual_loss(
    plan: TrainingPlan, cache: EncodingCache, accelerator: Accelerator
) -> LatentPerceptualLoss:
    """Return the frozen network. It is trained on first use, and cached beside the latents."""
    size = statistics.mode(map(plan.get_size, plan.train_pairs))
    variants = [ImageVariant(path, size) for path in plan.list_paths("target", size)]
    variants_by_key = {cache.get_key(variant): variant for variant in variants}
    keys = sorted(variants_by_key)[: _MAX_TRAINING_PIXELS // (size[0] * size[1])]
    if len(keys) < 2:
        raise StyleFlowError(
            f"perceptual_weight needs at least 2 distinct targets of one size, got {len(keys)}. "
            "Add pairs, or set it to 0."
        )
    variants = [variants_by_key[key] for key in keys]
    network_key = hash_values(_CACHE_VERSION, cache.latents.directory.name, keys)
    torch.manual_seed(0)
    network = LatentPerceptualLoss(plan.family.spec.latent_channels).to(accelerator.device)
    with accelerator.local_main_process_first():
        weights = TensorCache(cache.directory / "perception" / network_key)
        if "scales" not in weights:
            features = compute_teacher_features(cache, variants, accelerator)
            _train_network(network, cache.load_latents(variants), features, accelerator)
            weights.add(network.state_dict())
            weights.flush()
    network.load_state_dict({key: weights[key] for key in network.state_dict()})
    dtype = torch.bfloat16 if accelerator.mixed_precision == "bf16" else torch.float32
    return network.requires_grad_(False).to(dtype)


@torch.no_grad()
def compute_teacher_features(
    cache: EncodingCache, variants: list[ImageVariant], accelerator: Accelerator
) -> Tensor:
    """Principal components of the teacher's patch features, [N, _FEATURE_DIM, rows, columns]."""
    from transformers import Dinov2Model  # a slow import that most runs do not need

    directory = fetch_files(_TEACHER_ID, "config.json", "model.safetensors")
    teacher = load_submodel(Dinov2Model, directory).to(accelerator.device)
    rows, columns = (side // 2 for side in cache.load_latents(variants[:1]).shape[-2:])
    size = columns * teacher.config.patch_size, rows * teacher.config.patch_size
    images = (cache.load_image(v).resize(size, Image.Resampling.BICUBIC) for v in variants)
    patches = (_embed_patches(teacher, image, accelerator) for image in images)
    fit_patches = list(itertools.islice(patches, 64))  # the PCA is fitted on the first 64 images
    points = torch.cat(fit_patches)
    mean = points.mean(dim=0)
    covariance = points.cpu().double().T.cov()
    axes = torch.linalg.eigh(covariance).eigenvectors[:, -_FEATURE_DIM:].to(points)
    axes /= ((points - mean) @ axes).std()
    progress = tqdm(itertools.chain(fit_patches, patches), "DINOv2", len(variants), disable=None)
    features = [((image_patches - mean) @ axes).half().cpu() for image_patches in progress]
    return rearrange(features, "n (h w) c -> n c h w", h=rows)


def _embed_patches(teacher: nn.Module, image: Image.Image, accelerator: Accelerator) -> Tensor:
    mean, std = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
    pixels = ((images_to_tensor([image]) - mean) / std).permute(0, 3, 1, 2)
    with accelerator.autocast():
        states = teacher(pixels.to(accelerator.device), output_hidden_states=True).hidden_states
    return torch.cat([normalize(states[layer][0, 1:].float()) for layer in _TEACHER_LAYERS], dim=1)


def _train_network(
    network: LatentPerceptualLoss, latents: Tensor, features: Tensor, accelerator: Accelerator
) -> None:
    epochs = [torch.randperm(len(latents)) for _ in range(_EPOCH_COUNT)]
    batches = [indices for order in epochs for indices in order.split(_BATCH_SIZE)]
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, len(batches), pct_start=0.15)
    for indices in tqdm(batches, "Training the perceptual network", disable=None):
        noisy = latents[indices] + _LATENT_NOISE_STD * torch.randn_like(latents[indices])
        with accelerator.autocast():
            predicted = network.extract_features(noisy.to(accelerator.device))[-1].float()
        mse_loss(predicted, features[indices].to(predicted)).backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
    with torch.no_grad():
        subset = latents[:64].to(accelerator.device)
        unrelated_errors = network.compute_feature_errors(subset, subset.roll(1, 0))
        network.scales = unrelated_errors.mean(0).clamp(min=1e-3)
