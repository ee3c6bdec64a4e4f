"""The pretrained networks of the metrics. A metric whose weights cannot be loaded is skipped."""

import hashlib
import io
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from PIL import Image
from torch import Tensor
lazy import lpips
lazy import open_clip
lazy from torchmetrics.image.fid import NoTrainInceptionV3

from styleflow.errors import StyleFlowError
from styleflow.images.tensors import images_to_tensor
from styleflow.models.siglip import SiglipEncoder
from styleflow.storage.hashing import hash_file

from ..config import ScoringConfig

CLIP_MODEL, CLIP_TAG = "ViT-B-32", "laion2b_s34b_b79k"  # the tag was trained with GELU, as built


class InceptionEncoder:
    def __init__(self, weights_path: Path | None, resize_mode: str, device: torch.device) -> None:
        """`resize_mode` is a value of --fid-resize."""
        checkpoint = None
        if weights_path:  # torch-fidelity reads only pickles, so convert the file in memory
            checkpoint = io.BytesIO()
            torch.save(safetensors.torch.load_file(weights_path), checkpoint)
            checkpoint.seek(0)
        antialias = resize_mode == "antialias"  # False selects torch-fidelity's resizing
        model = NoTrainInceptionV3("inception-v3-compat", ["2048"], checkpoint, antialias)  # type: ignore[arg-type]
        self.model, self.resize_mode, self.device = model.to(device), resize_mode, device

    @torch.no_grad()
    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        """Batch by image size, because the network's own resizing is part of FID's definition."""
        embeddings = torch.empty(len(images), 2048)
        for size in {image.size for image in images}:
            indices = [index for index, image in enumerate(images) if image.size == size]
            pixels = (images_to_tensor([images[index] for index in indices]) * 255).round().byte()
            embeddings[indices] = self.model(pixels.permute(0, 3, 1, 2).to(self.device)).cpu()
        return embeddings


class LpipsNetwork:
    def __init__(self, weights_path: Path | None, size: int, device: torch.device) -> None:
        with warnings.catch_warnings(action="ignore"):  # lpips uses a deprecated torchvision API
            model = lpips.LPIPS(pretrained=False, pnet_rand=bool(weights_path), verbose=False)
        # The installed package's linear layers, in a format that weights_only=True cannot read.
        linear_path = Path(lpips.__file__).parent / "weights" / "v0.1" / "alex.pth"
        model.load_state_dict(torch.load(linear_path, "cpu", weights_only=False), strict=False)
        if weights_path:
            state = safetensors.torch.load_file(weights_path)
            keys = {key: f"features.{key.split('.', 1)[1]}" for key in model.net.state_dict()}
            model.net.load_state_dict({key: state[file_key] for key, file_key in keys.items()})
        self.model, self.size, self.device = model.to(device), size, device

    @torch.no_grad()
    def compute_distances(self, outputs: list[Image.Image], targets: list[Image.Image]) -> Tensor:
        size = self.size, self.size
        resized = [image.resize(size, Image.Resampling.BILINEAR) for image in outputs + targets]
        pixels = images_to_tensor(resized).permute(0, 3, 1, 2).to(self.device) * 2 - 1
        return self.model(*pixels.chunk(2)).flatten().cpu()


class ClipEncoder:
    def __init__(self, weights_path: Path | None, device: torch.device) -> None:
        model, _, self._preprocess = open_clip.create_model_and_transforms(
            CLIP_MODEL, pretrained=str(weights_path or CLIP_TAG), device=device
        )
        self.model, self.device = model.eval(), device
        self._tokenizer = open_clip.get_tokenizer(CLIP_MODEL)

    @torch.no_grad()
    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        pixels = torch.stack([self._preprocess(image) for image in images]).to(self.device)
        return self.model.encode_image(pixels, normalize=True).cpu()

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        tokens = self._tokenizer(list(texts)).to(self.device)
        return self.model.encode_text(tokens, normalize=True).cpu()


_Backbone = InceptionEncoder | LpipsNetwork | ClipEncoder | SiglipEncoder


@dataclass
class Backbones:
    inception: InceptionEncoder | None = None
    alexnet: LpipsNetwork | None = None
    clip: ClipEncoder | None = None
    siglip: SiglipEncoder | None = None
    weights: dict[str, str] = field(default_factory=dict)  # loaded backbone -> name of its weights
    weight_digests: dict[str, str] = field(default_factory=dict)
    not_computed: dict[str, str] = field(default_factory=dict)  # metric -> reason


def load_backbones(
    metrics: Collection[str], config: ScoringConfig, device: torch.device
) -> Backbones:
    inception = partial(InceptionEncoder, config.inception_weights, config.fid_resize)
    alexnet = partial(LpipsNetwork, config.alexnet_weights, config.lpips_size)
    # Backbone -> its metrics, its loader, and the name of its default weights in results.json.
    specs: dict[str, tuple[list[str], Callable[[torch.device], _Backbone], str]] = {
        "inception": (["fid", "kid"], inception, "torch-fidelity's"),
        "alexnet": (["lpips"], alexnet, "torchvision's"),
        "clip": (["clip"], partial(ClipEncoder, config.clip_weights), f"{CLIP_MODEL} {CLIP_TAG}"),
        "siglip": (["catalog"], partial(SiglipEncoder, model_id=config.siglip), config.siglip),
    }
    backbones = Backbones()
    for name, (backbone_metrics, load_backbone, weights_id) in specs.items():
        dependents = [metric for metric in backbone_metrics if metric in metrics]
        if not dependents:
            continue
        flag = "--siglip" if name == "siglip" else f"--{name}-weights"
        path = getattr(config, f"{name}_weights", None)
        if path and not (path.is_file() and path.suffix == ".safetensors"):
            raise StyleFlowError(
                f"{flag} {path} is not a .safetensors file, and other formats can execute code "
                "when loaded. Convert it as docs/evaluation.md describes."
            )
        try:
            backbone = load_backbone(device)
        except (OSError, RuntimeError, ValueError, KeyError, safetensors.SafetensorError) as error:
            cause = str(error).strip().split("\n")[0][:160]
            reason = f"Loading {path or weights_id} failed: {cause}. Pass {name} weights as {flag}."
            if path:
                raise StyleFlowError(reason) from None
            backbones.not_computed |= dict.fromkeys(dependents, reason)
        else:
            setattr(backbones, name, backbone)
            backbones.weight_digests[name] = _hash_weights(backbone.model)
            backbones.weights[name] = (
                f"{path.name}, sha256 {hash_file(path)}" if path else weights_id
            )
    return backbones


def _hash_weights(model: torch.nn.Module) -> str:
    """Identify weights by value: a path or a Hub id can refer to different weights over time."""
    digest = hashlib.sha256()
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.float().cpu().contiguous().numpy().data)
    return digest.hexdigest()[:32]
