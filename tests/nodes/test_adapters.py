"""Adapters on quantized bases, with stock nodes, and together with other LoRAs."""

import json

import pytest
import safetensors.torch
import torch

from benchmarks.comfyui import Graph
from benchmarks.graphs import ADAPTER_NAME
from styleflow import StyleFlowError
from tests.support import small_flux
from tests.support.graphs import OTHER_SEED_NAME, SEED_NAME, ProbeGraph, compute_relative_error


def sample_with_defaults(graph):
    return graph.concat_seed().sample_latent().compute_tensor()


@pytest.fixture
def fp8_base():
    return {"weight_dtype": "fp8_e4m3fn"}


@pytest.fixture
def converted_path(comfyui, create_flux_graph):
    """The tiny FLUX with ComfyUI's keys."""
    output_path = comfyui.base_directory / "models/diffusion_models/converted.safetensors"
    if not output_path.exists():
        graph = Graph()
        source_path = output_path.with_name("flux.safetensors")
        paths = {"source_path": str(source_path), "output_path": str(output_path)}
        graph.add_node("ConvertCheckpoint", **paths)
        comfyui.run_graph(graph)
    return output_path


@pytest.fixture
def scaled_fp8_base(converted_path):
    path = converted_path.with_name("scaled.safetensors")
    if not path.exists():
        state = safetensors.torch.load_file(converted_path)
        for key in [key for key in state if "blocks" in key and state[key].ndim == 2]:
            scale = state[key].abs().max() / 448
            state[key] = (state[key] / scale).to(torch.float8_e4m3fn)
            state[key.removesuffix("weight") + "scale_weight"] = scale
        state["scaled_fp8"] = torch.zeros(2, dtype=torch.float8_e4m3fn)
        safetensors.torch.save_file(state, path)
    return {"unet_name": path.name}


@pytest.fixture
def gguf_base(comfyui, converted_path):
    if "UnetLoaderGGUF" not in comfyui.request_json("/object_info/UnetLoaderGGUF"):
        pytest.skip("there is no ComfyUI-GGUF directory beside ComfyUI's")
    path = converted_path.with_name("flux.gguf")
    if not path.exists():
        small_flux.save_gguf(converted_path, path)
    return {"unet_name": path.name}


@pytest.mark.parametrize("adapter", [ADAPTER_NAME, "authors.safetensors"])
@pytest.mark.parametrize("base_fixture", ["fp8_base", "scaled_fp8_base", "gguf_base"])
def test_quantized_base_applies_seed_and_lora(create_flux_graph, request, base_fixture, adapter):
    def sample_latent(base, seed_name=SEED_NAME, strength=1, seed_strength=1):
        graph = create_flux_graph(**base).load_adapter(adapter, strength)
        graph.concat_seed(seed_name, width=64, height=64, seed_strength=seed_strength)
        return graph.sample_latent(steps=3).compute_tensor()

    def measure_lora_effect(base):
        with_lora = sample_latent(base, strength=0.02, seed_strength=0)
        return with_lora - sample_latent(base, strength=0, seed_strength=0)

    quantized = request.getfixturevalue(base_fixture)
    first, second = sample_latent(quantized), sample_latent(quantized, OTHER_SEED_NAME)
    assert compute_relative_error(first, second) > 0.005
    # A LoRA far below the 8-bit quantization step must have the same effect as in fp32.
    assert compute_relative_error(measure_lora_effect({}), measure_lora_effect(quantized)) < 0.3


@pytest.mark.parametrize(
    ("file_dtype", "resident_dtype"), [("float8_e4m3fn", "float32"), ("float32", "float8_e4m3fn")]
)
def test_lora_never_writes_resident_weights(create_flux_graph, file_dtype, resident_dtype):
    def sample_latent(graph):
        return sample_with_defaults(graph.load_adapter(strength=0.5))

    graph = create_flux_graph()
    dtypes = {"file_dtype": file_dtype, "resident_dtype": resident_dtype}
    graph.model = graph.add_node("LoadResidentModel", **dtypes)[0]
    actual = sample_latent(graph)
    expected = sample_latent(create_flux_graph(unet_name="rounded.safetensors"))
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_unmerged_lora_factors_stay_on_the_device(create_flux_graph, comfyui, fp8_base, directory):
    rank, log_path = 7, directory / "transfers.txt"  # no other matrix has a side of this length
    lora = small_flux.create_random_lora(rank=rank, input_width=128)
    path = small_flux.save_lora(comfyui.base_directory / "models/loras/rank-7.safetensors", lora)
    graph = create_flux_graph(**fp8_base).load_adapter(path.name)
    graph.patch_model("LogFactorTransfers", rank=rank, path=str(log_path))
    graph.concat_seed(width=64, height=64).sample_latent(steps=3).compute_tensor()
    first_count, *later_counts = map(int, log_path.read_text(encoding="utf-8").split())
    assert first_count > 0
    assert set(later_counts) == {0}


def test_unmerged_lora_matches_merged_on_every_layer(create_flux_graph, comfyui):
    lora = small_flux.create_random_lora(input_width=128)
    generator = torch.Generator().manual_seed(0)
    # ComfyUI swaps the halves of this layer's output.
    shapes = (4, 128), (256, 4)
    lora["norm_out.linear"] = [0.3 * torch.randn(shape, generator=generator) for shape in shapes]
    small_flux.save_lora(comfyui.base_directory / "models/loras/every-layer.safetensors", lora)

    def sample_latent(weight_dtype):
        graph = create_flux_graph(unet_name="rounded.safetensors", weight_dtype=weight_dtype)
        graph.load_adapter("every-layer.safetensors").concat_seed(width=64, height=64)
        return graph.sample_latent(steps=2).compute_tensor()

    expected = sample_latent("default")
    torch.testing.assert_close(sample_latent("fp8_e4m3fn"), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "peft_config", "alpha", "scale"),
    [
        ("alpha-key", {}, 2.0, 0.5),
        ("alpha-pattern", {"lora_alpha": 4, "alpha_pattern": {"to_q": 1}}, None, 0.25),
        ("rslora", {"lora_alpha": 2, "alpha_pattern": {"to_q": 6}, "use_rslora": True}, None, 3),
    ],
)
def test_alpha_scales_its_layer(create_flux_graph, comfyui, name, peft_config, alpha, scale):
    def sample_latent(stem, lora, *extras):
        path = comfyui.base_directory / "models" / "loras" / f"{stem}.safetensors"
        graph = create_flux_graph().load_adapter(small_flux.save_lora(path, lora, *extras).name)
        return graph.concat_seed(width=64, height=64).sample_latent(steps=2).compute_tensor()

    lora = small_flux.create_random_lora(rank=4, input_width=128)
    layers = [layer for layer in lora if layer.endswith(".to_q")]
    alphas = {f"transformer.{layer}.alpha": torch.tensor(alpha) for layer in layers if alpha}
    metadata = {f"transformer.{key}": value for key, value in peft_config.items()}
    actual = sample_latent(name, lora, alphas, {"lora_adapter_metadata": json.dumps(metadata)})
    scaled = {layer: (lora[layer][0], lora[layer][1] * scale) for layer in layers}
    assert torch.equal(actual, sample_latent(f"{name}-scaled", lora | scaled))
    assert not torch.equal(actual, sample_latent(f"{name}-unscaled", lora))


def test_stock_nodes_run_exported_adapter(create_flux_graph, flux_graph, comfyui):
    def sample_with_stock_nodes(seed_name):
        return create_flux_graph().add_stock_adapter_sampling(seed_name, (96, 128)).compute_tensor()

    log_offset = len(comfyui.read_log())
    stock = sample_with_stock_nodes(SEED_NAME)
    seed_effect = compute_relative_error(stock, sample_with_stock_nodes(OTHER_SEED_NAME))
    log = comfyui.read_log()[log_offset:]
    assert "not loaded" not in log
    assert "ERROR" not in log
    text = flux_graph.concat_seed(width=96, height=128).build_instruction("jeans")
    expected = flux_graph.add_ksampler(text, text).compute_tensor()
    assert compute_relative_error(stock, expected) < 0.2 * seed_effect


def test_ksampler_applies_attention_bias_per_instruction(create_flux_graph):
    long_text = "a long red pleated skirt with " + "many small buttons and " * 14
    graph = create_flux_graph().load_adapter().concat_seed()
    negative = graph.build_instruction(long_text)
    expected = graph.sample_latent("jeans", negative=negative, cfg=3).compute_tensor()
    graph = create_flux_graph().load_adapter().concat_seed()
    graph.add_ksampler(graph.build_instruction("jeans"), graph.build_instruction(long_text), cfg=3)
    torch.testing.assert_close(graph.compute_tensor(), expected, atol=1e-3, rtol=0)


def test_other_lora_applies_in_either_order(create_flux_graph, flux_graph):
    before = sample_with_defaults(create_flux_graph().load_lora("plain.safetensors").load_adapter())
    after = sample_with_defaults(create_flux_graph().load_adapter().load_lora("plain.safetensors"))
    torch.testing.assert_close(before, after, atol=1e-4, rtol=0)
    assert compute_relative_error(before, sample_with_defaults(flux_graph)) > 0.05


@pytest.mark.parametrize("weight_dtype", ["default", "fp8_e4m3fn"])
def test_adapter_leaves_cached_base_unpatched(create_flux_graph, weight_dtype):
    expected = create_flux_graph(weight_dtype=weight_dtype).add_text_to_image().compute_tensor()
    sample_with_defaults(create_flux_graph(weight_dtype=weight_dtype).load_adapter())
    graph = create_flux_graph(weight_dtype=weight_dtype).add_text_to_image()
    assert torch.equal(graph.compute_tensor(), expected)
    assert "UNETLoader-0" in graph.execution.cached_node_ids
    assert "KSampler-0" not in graph.execution.cached_node_ids


@pytest.mark.parametrize(
    "load_twice",
    [
        lambda graph: graph.load_adapter().load_adapter(),
        lambda graph: graph.load_lora(ADAPTER_NAME).load_adapter(),
        lambda graph: graph.load_adapter().load_lora(ADAPTER_NAME),
    ],
)
def test_second_seed_adapter_is_rejected(create_flux_graph, load_twice):
    with pytest.raises(StyleFlowError, match="already has a seed adapter"):
        sample_with_defaults(load_twice(create_flux_graph()))


@pytest.mark.parametrize(
    ("unet_name", "adapter", "message"),
    [
        ("depth.safetensors", ADAPTER_NAME, "Fill, Depth"),
        ("flux.safetensors", "plain.safetensors", "not a StyleFlow adapter"),
        ("flux.safetensors", "mini", "includes its base model"),
    ],
)
def test_incompatible_adapter_is_rejected(create_flux_graph, unet_name, adapter, message):
    with pytest.raises(StyleFlowError, match=message):
        sample_with_defaults(create_flux_graph(unet_name=unet_name).load_adapter(adapter))


def test_adapter_with_unknown_layer_is_rejected(create_flux_graph, comfyui):
    lora = small_flux.create_random_lora(input_width=128)
    down, up = lora["transformer_blocks.0.attn.to_q"]
    lora["transformer_blocks.9.attn.to_q"] = down.clone(), up.clone()
    small_flux.save_lora(comfyui.base_directory / "models/loras/unknown-layer.safetensors", lora)
    with pytest.raises(StyleFlowError, match="match nothing in model"):
        sample_with_defaults(create_flux_graph().load_adapter("unknown-layer.safetensors"))


def test_flux_adapter_requires_connected_base(comfyui):
    with pytest.raises(StyleFlowError, match="Connect FLUX's model, clip, vae"):
        ProbeGraph(comfyui).load_adapter().concat_seed().compute_tensor()


def test_mini_loads_twice_from_one_adapter(comfyui):
    graph = ProbeGraph(comfyui)
    first, second = graph.compute_tensor(graph.add_node("LoadMiniTwice")[0])
    assert torch.equal(first, second)
