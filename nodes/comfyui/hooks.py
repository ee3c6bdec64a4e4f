"""The hooks that carry the seed latents to a transformer of either architecture."""

import functools
import math
from collections.abc import Callable, Mapping

from comfy.model_patcher import ModelPatcher
from comfy.model_sampling import CONST, ModelSamplingFlux
from comfy.patcher_extension import WrapperExecutor, WrappersMP
from torch import Tensor

from ...styleflow.errors import StyleFlowError
from ...styleflow.runtime.overflow import check_finite
from .attachment import ATTACHMENT_KEY, MISSING_SEED_MESSAGE

SEED_KEY = "styleflow_seed"


class FlowModelSampling(ModelSamplingFlux, CONST):
    """FLUX's shifted schedule, with rectified flow's velocity prediction."""


def set_seed_latents(model: ModelPatcher, seed_latents: Tensor, shift: float) -> None:
    """Set the normalized [B, C, H, W] seed latents and the timestep shift on a cloned `model`."""
    get_conds = model.get_model_object("extra_conds")
    model.add_object_patch("extra_conds", functools.partial(get_conds, **{SEED_KEY: seed_latents}))
    model_sampling = FlowModelSampling(model.model.model_config)
    model_sampling.set_parameters(shift=math.log(shift))  # ComfyUI's `shift` is FLUX's mu
    model.add_object_patch("model_sampling", model_sampling)


def get_seed_latents(inputs: Mapping[str, Tensor]) -> Tensor:
    """Return the seed latents among the `inputs` of `extra_conds`."""
    seeds, noise = inputs.get(SEED_KEY), inputs["noise"]
    if seeds is None:
        raise StyleFlowError(MISSING_SEED_MESSAGE)
    if len(seeds) not in (1, len(noise)):
        raise StyleFlowError(
            f"The batch sizes do not match: model has {len(seeds)} seeds and latent has "
            f"{len(noise)} items. Use one seed, or the latent of Seed Latent Concat."
        )
    return seeds


def install_hooks(model: ModelPatcher, extend_conds: Callable, wrapper: Callable) -> None:
    """Wrap `extra_conds` with `extend_conds`, and the transformer with `wrapper`."""
    get_conds = functools.partial(extend_conds, model.get_model_object("extra_conds"))
    model.add_object_patch("extra_conds", get_conds)

    def run_wrapper(
        executor: WrapperExecutor, latents: Tensor, *args: object, **kwargs: object
    ) -> Tensor:
        # EasyCache adds to its input in place. In fp32, that is the tensor that ComfyUI denoises.
        return check_finite(wrapper(executor, latents.clone(), *args, **kwargs), "model")

    # Outside other nodes' wrappers, so that node order has no effect.
    other_wrappers = model.wrappers.get(WrappersMP.DIFFUSION_MODEL, {})
    model.wrappers[WrappersMP.DIFFUSION_MODEL] = {ATTACHMENT_KEY: [run_wrapper]} | other_wrappers
