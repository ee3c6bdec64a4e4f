"""Flow Euler Sampler: sample with StyleFlow's Euler loop and the adapter's defaults."""

from comfy.model_patcher import ModelPatcher
from comfy_api.latest import io

from .comfyui.attachment import REDRAW_KEY
from .comfyui.conditioning import Conditioning
from .comfyui.sampling import sample_latents
from .comfyui.seed import list_redraw_regions
from .widgets import CATEGORY, define_sampling_inputs, parse_widgets


class EulerSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StyleFlowEulerSampler",
            display_name="Flow Euler Sampler",
            category=CATEGORY,
            description="Generates the garment's latent. Each batch item has its own noise.",
            inputs=[
                io.Model.Input("model", tooltip="From Seed Latent Concat."),
                io.Conditioning.Input("conditioning", tooltip="From Instruction Builder."),
                io.Latent.Input("latent", tooltip="From Seed Latent Concat, or Start Latent."),
                *define_sampling_inputs(),
                io.Float.Input(
                    "denoise",
                    default=1,
                    min=0.01,
                    max=1,
                    step=0.01,
                    optional=True,
                    tooltip="1 starts from pure noise. Lower values keep more of latent's image.",
                ),
                io.Conditioning.Input("negative", optional=True, tooltip="The negative prompt."),
            ],
            outputs=[io.Latent.Output(tooltip="For Decode Garment or VAE Decode.")],
        )

    @classmethod
    def execute(
        cls,
        model: ModelPatcher,
        conditioning: Conditioning,
        latent: io.Latent.Type,
        noise_seed: int,
        negative: Conditioning | None = None,
        **widgets: float,
    ) -> io.NodeOutput:
        options = parse_widgets(**widgets)
        latents = sample_latents(model, conditioning, negative, latent, noise_seed, options)
        return io.NodeOutput({"samples": latents, REDRAW_KEY: list_redraw_regions(latent)})
