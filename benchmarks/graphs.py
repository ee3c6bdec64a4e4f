"""Graphs of StyleFlow's nodes and of ComfyUI's stock nodes, for the benchmark and the tests."""

from pathlib import Path
from typing import Self

from .comfyui import ComfyUIServer, Graph, Link

ADAPTER_NAME = "styleflow.safetensors"
SAMPLER_INPUTS = {"noise_seed": 3, "steps": 0, "guidance": 0, "cfg": 0}  # 0: the adapter's default
_KSAMPLER_INPUTS = {"seed": 3, "steps": 4, "cfg": 1, "sampler_name": "euler", "scheduler": "simple"}
_SEED_IMAGE = "examples/seeds/striped-top.png"
_INSTRUCTION = "blue (cotton) jeans"


class GraphBuilder(Graph):
    """Each method connects its nodes to the latest `model`, `clip`, `vae` and `latent` links."""

    def __init__(
        self,
        server: ComfyUIServer,
        flux_directory: Path | None = None,
        unet_name: str = "flux.safetensors",
        weight_dtype: str = "default",
    ) -> None:
        self.server = server
        self.model: Link = []
        if flux_directory is None:
            return
        if unet_name.endswith(".gguf"):
            outputs = self.add_node("UnetLoaderGGUF", unet_name=unet_name)
        else:
            outputs = self.add_node("UNETLoader", unet_name=unet_name, weight_dtype=weight_dtype)
        self.model = outputs[0]
        self.clip, self.vae, _ = self.add_node("LoadRandomEncoders", directory=str(flux_directory))

    def load_lora(self, lora_name: str, strength: float = 1) -> Self:
        inputs = {"model": self.model, "lora_name": lora_name, "strength_model": strength}
        self.model = self.add_node("LoraLoaderModelOnly", **inputs)[0]
        return self

    def load_adapter(self, adapter: str = ADAPTER_NAME, strength: float = 1) -> Self:
        links = {"model": self.model, "clip": self.clip, "vae": self.vae} if self.model else {}
        outputs = self.add_node("StyleFlowLoader", adapter=adapter, strength=strength, **links)
        self.model, self.clip, self.vae = outputs
        return self

    def load_garment(self, image_name: str = _SEED_IMAGE) -> list[Link]:
        return self.add_node("StyleFlowLoadGarment", image=image_name)

    def concat_seed(self, image_name: str = _SEED_IMAGE, **inputs: object) -> Self:
        if "image" not in inputs:
            inputs["image"], inputs["mask"], _ = self.load_garment(image_name)
        default = {
            "model": self.model,
            "vae": self.vae,
            "width": 0,
            "height": 0,
            "seed_strength": 1,
        }
        outputs = self.add_node("StyleFlowSeedLatentConcat", **default | inputs)
        self.model, self.latent, self.seed_preview = outputs
        return self

    def build_instruction(self, text: str = _INSTRUCTION, **inputs: object) -> Link:
        inputs = {"clip": self.clip, "text": text, "level": "high"} | inputs
        return self.add_node("StyleFlowInstructionBuilder", **inputs)[0]

    def sample_latent(self, text: str = _INSTRUCTION, **inputs: object) -> Self:
        if "conditioning" not in inputs:
            inputs["conditioning"] = self.build_instruction(text)
        inputs = {**SAMPLER_INPUTS, "model": self.model, "latent": self.latent, **inputs}
        self.latent = self.add_node("StyleFlowEulerSampler", **inputs)[0]
        return self

    def add_stock_conditioning(
        self,
        text: str,
        size: tuple[int, int],
        min_token_count: int | None,
        image_name: str = _SEED_IMAGE,
    ) -> Link:
        """Encode seed and text with stock nodes. `min_token_count=None` is ComfyUI's default."""
        clip, dimensions = self.clip, {"width": size[0], "height": size[1]}
        if min_token_count:
            padding = {"min_padding": 0, "min_length": min_token_count}
            clip = self.add_node("T5TokenizerOptions", clip=clip, **padding)[0]
        encoded = self.add_node("CLIPTextEncode", clip=clip, text=text)[0]
        scaling = {"upscale_method": "lanczos", "crop": "disabled", **dimensions}
        pixels = self.add_node("ImageScale", image=self.load_garment(image_name)[0], **scaling)[0]
        inputs = {"positive": encoded, "negative": encoded, "vae": self.vae, "pixels": pixels}
        positive, _, self.latent = self.add_node("InstructPixToPixConditioning", **inputs)
        shifts = {"max_shift": 1.15, "base_shift": 0.5, **dimensions}
        self.model = self.add_node("ModelSamplingFlux", model=self.model, **shifts)[0]
        return positive

    def add_ksampler(self, positive: Link, negative: Link, **inputs: object) -> Self:
        inputs |= {"model": self.model, "latent_image": self.latent, "denoise": 1}
        inputs |= {"positive": positive, "negative": negative}
        self.latent = self.add_node("KSampler", **_KSAMPLER_INPUTS | inputs)[0]
        return self

    def decode_latent(self) -> Link:
        return self.add_node("VAEDecode", samples=self.latent, vae=self.vae)[0]
