"""The adapter together with attention backends, step caches, Redux, ControlNet and KSampler."""

import re

import pytest
import torch

from benchmarks.graphs import ADAPTER_NAME
from styleflow import StyleFlowError
from tests.support.graphs import ProbeGraph, compute_relative_error

PROMPT = "Generate an image of jeans"


def encode_folded(graph):
    return graph.build_instruction(PROMPT)


def encode_unfolded(graph):
    """The stock encoder's tokens are never folded, so they are the reference."""
    return graph.add_node("CLIPTextEncode", clip=graph.clip, text=PROMPT)[0]


@pytest.mark.parametrize(
    "backend",
    [
        "override",
        "attention_sage",
        "attention3_sage",
        "attention_flash",
        "attention_xformers",
        "attention_pytorch",
        "attention_split",
        "attention_basic",
    ],
)
def test_attention_backend_applies_folding_bias(create_flux_graph, flux_graph, backend):
    expected = flux_graph.concat_seed(variants=2).sample_latent(cfg=2).compute_tensor()
    graph = create_flux_graph().load_adapter().patch_model("SetAttentionBackend", name=backend)
    actual = graph.concat_seed(variants=2).sample_latent(cfg=2).compute_tensor()
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_attention_without_hook_is_rejected(flux_graph):
    flux_graph.patch_model("SetAttentionBackend", name="unhooked").concat_seed().sample_latent()
    with pytest.raises(StyleFlowError, match="skips ComfyUI's attention hook"):
        flux_graph.compute_tensor()


def add_step_cache(graph, class_type):
    inputs = {"reuse_threshold": 0.2, "start_percent": 0.15, "end_percent": 0.95, "verbose": False}
    return graph.patch_model(class_type, **inputs)


def count_skipped_steps(comfyui):
    return int(re.findall(r"Cache - skipped (\d+)/", comfyui.read_log())[-1])


@pytest.mark.parametrize("is_before_loader", [False, True])
@pytest.mark.parametrize("seed_guidance", [0, 1, 3])
def test_easycache_approximates_full_run(
    create_flux_graph, flux_graph, comfyui, is_before_loader, seed_guidance
):
    options = {"steps": 20, "seed_guidance": seed_guidance}
    expected = flux_graph.concat_seed().sample_latent(**options).compute_tensor()
    if is_before_loader:
        graph = add_step_cache(create_flux_graph(), "EasyCache").load_adapter()
    else:
        graph = add_step_cache(create_flux_graph().load_adapter(), "EasyCache")
    actual = graph.concat_seed().sample_latent(**options).compute_tensor()
    assert count_skipped_steps(comfyui) > 0
    assert compute_relative_error(expected, actual) < 0.05


def test_lazycache_matches_stock_graph(create_flux_graph, comfyui):
    graph = add_step_cache(create_flux_graph(), "LazyCache")
    graph.patch_model("ModelSamplingFlux", max_shift=1.15, base_shift=0.5, width=64, height=96)
    base_model = graph.model
    graph.load_adapter(strength=0)
    text = encode_unfolded(graph.concat_seed())
    empty_latent = graph.latent
    actual = graph.sample_latent(conditioning=text, steps=20).compute_tensor()
    assert count_skipped_steps(comfyui) > 0
    graph.model, graph.latent = base_model, empty_latent
    expected = graph.add_ksampler(text, text, steps=20).compute_tensor()
    assert compute_relative_error(expected, actual) < 1e-3


def apply_redux(graph, conditioning, strength_type):
    style_model, vision_output, _ = graph.add_node("LoadRandomRedux")
    inputs = {"style_model": style_model, "clip_vision_output": vision_output, "strength": 0.8}
    inputs |= {"conditioning": conditioning, "strength_type": strength_type}
    return graph.add_node("StyleModelApply", **inputs)[0]


def apply_controlnet(graph, conditioning):
    inputs = {"positive": conditioning, "negative": conditioning, "vae": graph.vae}
    inputs["control_net"] = graph.add_node("LoadRandomControlNet", model=graph.model)[0]
    inputs |= {"image": graph.seed_preview, "strength": 1, "start_percent": 0, "end_percent": 1}
    return graph.add_node("ControlNetApplyAdvanced", **inputs)[0]


def concat_second_instruction(graph, conditioning):
    second = graph.build_instruction("a red skirt")
    inputs = {"conditioning_to": conditioning, "conditioning_from": second}
    return graph.add_node("ConditioningConcat", **inputs)[0]


def average_with_second_instruction(graph, conditioning):
    second = graph.build_instruction("a red skirt with " + "many small buttons and " * 20)
    inputs = {"conditioning_to": conditioning, "conditioning_from": second}
    return graph.add_node("ConditioningAverage", **inputs, conditioning_to_strength=0.5)[0]


CONDITIONING_EDITS = {
    "redux": lambda graph, text: apply_redux(graph, text, "multiply"),
    "redux with a bias": lambda graph, text: apply_redux(graph, text, "attn_bias"),
    "controlnet": apply_controlnet,
    "concat": concat_second_instruction,
    "average": average_with_second_instruction,
}


@pytest.mark.parametrize(
    ("adapter", "preset"), [(ADAPTER_NAME, "exact"), ("authors.safetensors", "fast")]
)
@pytest.mark.parametrize("edit_name", CONDITIONING_EDITS)
def test_edited_conditioning_matches_unfolded_text(create_flux_graph, edit_name, adapter, preset):
    def sample_latent(encode_text, edit=CONDITIONING_EDITS[edit_name]):
        graph = create_flux_graph().load_adapter(adapter)
        graph.concat_seed(width=64, height=64, variants=2)
        conditioning = edit(graph, encode_text(graph))
        graph.sample_latent(conditioning=conditioning, preset=preset, steps=2)
        return graph.compute_tensor()

    expected = sample_latent(encode_unfolded)
    unedited = sample_latent(encode_unfolded, edit=lambda _, text: text)
    error = compute_relative_error(expected, sample_latent(encode_folded))
    assert error < 0.01 * compute_relative_error(expected, unedited)


@pytest.mark.parametrize("sampler", ["StyleFlow", "KSampler"])
def test_controlnet_runs_after_failed_sampling(create_flux_graph, sampler):
    """The failed run's clones are evicted from the cache, then collected all at once."""

    def sample_with_controlnet():
        graph = create_flux_graph().load_adapter().concat_seed(width=64, height=64)
        text = apply_controlnet(graph, encode_folded(graph))
        return graph.sample_latent(conditioning=text, steps=1).compute_tensor()

    def run_without_sampling(*class_types):
        graph = create_flux_graph().load_adapter()
        for class_type in class_types:
            graph.add_node(class_type)
        graph.compute_tensor(encode_folded(graph))

    expected = sample_with_controlnet()
    failing = create_flux_graph().load_adapter().patch_model("SetAttentionBackend", name="unhooked")
    text = encode_folded(failing.concat_seed())
    if sampler == "KSampler":
        failing.add_ksampler(text, text)
    else:
        failing.sample_latent(conditioning=text, seed_guidance=3)
    run_without_sampling("PauseCollection")
    try:
        with pytest.raises(StyleFlowError, match="attention hook"):
            failing.compute_tensor()
        run_without_sampling()
    finally:
        run_without_sampling("ResumeCollection")
    assert torch.equal(sample_with_controlnet(), expected)


def test_instruction_runs_on_model_without_adapter(create_flux_graph):
    def sample_latent(encode_text):
        graph = create_flux_graph()
        base_model = graph.model
        text = encode_text(graph.load_adapter())
        graph.model = base_model
        return graph.add_empty_latent().add_ksampler(text, text).compute_tensor()

    assert torch.equal(sample_latent(encode_folded), sample_latent(encode_unfolded))


def test_mini_rejects_controlnet(create_flux_graph):
    graph = create_flux_graph()
    flux_model, graph.model = graph.model, None
    graph.load_adapter("mini").concat_seed()
    conditioning = apply_controlnet(graph, encode_folded(graph))
    graph["LoadRandomControlNet-0"]["inputs"]["model"] = flux_model
    with pytest.raises(StyleFlowError, match="no ControlNet fits"):
        graph.sample_latent(conditioning=conditioning).compute_tensor()


def test_ksampler_rejects_denoise_without_start_image(flux_graph):
    text = encode_folded(flux_graph.concat_seed())
    flux_graph.add_ksampler(text, text)["KSampler-0"]["inputs"]["denoise"] = 0.5
    with pytest.raises(StyleFlowError, match="latent is empty, but sampling starts at sigma 0.6"):
        flux_graph.compute_tensor()


def test_ksampler_accepts_every_scheduler(create_flux_graph, comfyui):
    inputs = comfyui.request_json("/object_info/KSampler")["KSampler"]["input"]["required"]
    for scheduler in inputs["scheduler"][0]:
        graph = create_flux_graph().load_adapter().concat_seed()
        text = encode_folded(graph)
        assert graph.add_ksampler(text, text, scheduler=scheduler).compute_tensor().any()


def test_mini_rejects_untrained_size(comfyui):
    graph = ProbeGraph(comfyui).load_adapter("mini").concat_seed(width=256, height=64)
    with pytest.raises(StyleFlowError, match=r"256x64.*\d+x\d+"):
        graph.compute_tensor()
