"""Single-file checkpoints in the layouts that users have."""

import json
import shutil

import gguf
import huggingface_hub
import pytest
import safetensors.torch
import torch
from diffusers import FluxTransformer2DModel

from styleflow import StyleFlow, StyleFlowError
from styleflow.models.checkpoint_header import read_checkpoint_header
from styleflow.models.checkpoint_loading import read_weights
from styleflow.models.registry import resolve_model
from styleflow.runtime import devices
from tests.support import small_flux, small_klein
from tests.support.paths import SEED_PATH
from tests.support.synthetic_data import max_pixel_diff

FP8, QUERY = torch.float8_e4m3fn, "transformer_blocks.0.attn.to_q"


@pytest.fixture
def weights_path(flux_directory):
    return next(flux_directory.glob("transformer/*.safetensors"))


@pytest.fixture
def weights(weights_path):
    return safetensors.torch.load_file(weights_path)


@pytest.fixture
def generate(flux_directory, adapter_path):
    def generate_from_file(path):
        pipeline = StyleFlow.load(path, adapter_path, components=str(flux_directory), device="cpu")
        return pipeline.generate(SEED_PATH, "jeans")[0]

    return generate_from_file


def save_weights(weights, path):
    safetensors.torch.save_file({key: value.clone() for key, value in weights.items()}, path)
    return path


def quantize_to_fp8(weights, layout):
    """Return the file's tensors, and the fp32 weights that they represent."""
    tensors, expected = dict(weights), dict(weights)
    matrix_keys = [key for key in weights if "blocks" in key and weights[key].ndim == 2]
    for key in matrix_keys[::2] if layout == "mixed" else matrix_keys:
        layer, maxima = key.removesuffix(".weight"), weights[key].abs().amax(dim=1, keepdim=True)
        scale = {"plain": torch.tensor(1.0), "per row": maxima / 448}.get(
            layout, maxima.max() / 448
        )
        tensors[key] = (weights[key] / scale).to(FP8)
        expected[key] = tensors[key].float() * scale
        if layout == "scaled":
            tensors |= {f"{layer}.scale_weight": scale, f"{layer}.scale_input": torch.tensor(1.0)}
            tensors["scaled_fp8"] = torch.zeros(2).to(FP8)
        elif layout != "plain":
            marker = torch.tensor(list(b'{"format": "float8_e4m3fn"}'), dtype=torch.uint8)
            tensors |= {f"{layer}.weight_scale": scale, f"{layer}.comfy_quant": marker}
            tensors[f"{layer}.input_scale"] = torch.tensor(0.1)
    return tensors, expected


def add_comfyui_prefix(weights):
    """An all-in-one checkpoint, as Save Checkpoint writes it."""
    prefixed = {f"model.diffusion_model.{key}": value for key, value in weights.items()}
    return prefixed | {"vae.decoder.conv_in.weight": torch.ones(2, dtype=torch.uint8)}


@pytest.mark.parametrize("layout", ["plain", "scaled", "mixed", "per row"])
def test_fp8_file_gives_the_image_of_its_dequantized_weights(weights, generate, directory, layout):
    tensors, expected_weights = quantize_to_fp8(weights, layout)
    actual = generate(save_weights(add_comfyui_prefix(tensors), directory / "flux.SFT"))
    expected = generate(save_weights(expected_weights, directory / "fp32.safetensors"))
    assert max_pixel_diff(actual, expected) == 0


def test_comfyui_norm_names_are_read_as_the_original_names(klein_directory, directory):
    expected = small_klein.get_original_weights(klein_directory)
    saved = {key.replace("_norm.scale", "_norm.weight"): value for key, value in expected.items()}
    assert saved.keys() != expected.keys()
    path = save_weights(add_comfyui_prefix(saved), directory / "saved.safetensors")
    torch.testing.assert_close(read_weights(read_checkpoint_header(path), torch.float32), expected)


@pytest.mark.parametrize(("matrix_type", "vector_type"), [("Q8_0", "F32"), ("Q4_0", "BF16")])
def test_offloaded_gguf_gives_the_image_of_its_dequantized_weights(
    weights_path, generate, directory, monkeypatch, matrix_type, vector_type
):
    path = directory / "flux.gguf"
    small_flux.save_gguf(weights_path, path, matrix_type, vector_type)
    dequantized = {
        tensor.name: torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        for tensor in gguf.GGUFReader(path).tensors
    }
    expected = generate(save_weights(dequantized, directory / "fp32.safetensors"))
    assert max_pixel_diff(generate(path), expected) <= 1
    monkeypatch.setattr(devices, "get_free_bytes", lambda _: 0)
    monkeypatch.setattr(devices, "RESERVED_BYTES", 0)
    assert max_pixel_diff(generate(path), expected) <= 1


@pytest.mark.parametrize(
    ("tensors", "name"),
    [
        ({f"{QUERY}.weight.quant_state.bitsandbytes__nf4": torch.ones(1)}, "bitsandbytes"),
        ({f"{QUERY}.qweight": torch.ones(1)}, "Nunchaku"),
        ({f"{QUERY}.weight_scale_2": torch.ones(1)}, "NVFP4"),
        ({f"{QUERY}.weight_scale": torch.ones(128, 4, dtype=torch.uint8)}, "MXFP8"),
        ({f"{QUERY}.weight": torch.ones(128, 128, dtype=torch.int8)}, "integer-quantized"),
        ({f"{QUERY}.weight_scale_inv": torch.ones(1)}, "unknown layout"),
        ({f"{QUERY}.lora_down.weight": torch.ones(1)}, "a LoRA"),
        ({"x_embedder.weight": torch.ones(128, 384)}, "384 input channels, as FLUX Fill"),
    ],
)
def test_unsupported_layout_is_rejected_by_name_without_components(
    weights, directory, tensors, name
):
    with pytest.raises(StyleFlowError, match=name):
        resolve_model(save_weights(weights | tensors, directory / "flux.safetensors"), None)


def test_incomplete_and_truncated_files_are_rejected(weights, generate, directory):
    del weights[f"{QUERY}.weight"]
    with pytest.raises(StyleFlowError, match="does not load as the transformer"):
        generate(save_weights(weights, directory / "flux.safetensors"))
    (directory / "flux.gguf").write_bytes(b"GGUF\3\0\0\0")
    with pytest.raises(StyleFlowError, match="truncated"):
        generate(directory / "flux.gguf")


def test_scaled_fp8_in_a_directory_is_rejected(weights, weights_path, flux_directory, directory):
    copy = shutil.copytree(flux_directory, directory / "flux")
    save_weights(quantize_to_fp8(weights, "scaled")[0], copy / "transformer" / weights_path.name)
    with pytest.raises(StyleFlowError, match="scaled fp8 checkpoint, which loads only as a single"):
        resolve_model(copy, None)


def test_schnell_file_runs_with_the_components_of_dev(
    weights, flux_directory, adapter_path, directory
):
    weights = {key: value for key, value in weights.items() if "guidance" not in key}
    path = save_weights(weights, directory / "schnell.safetensors")
    pipeline = StyleFlow.load(path, adapter_path, components=str(flux_directory), device="cpu")
    assert (pipeline.config.steps, pipeline.config.shift) == (4, 1)
    assert not pipeline.generator.sampler.transformer.config.guidance_embeds


def test_cached_sharded_model_loads_offline(
    flux_pipeline, flux_directory, adapter_path, directory, monkeypatch
):
    repository, commit = directory / "models--shop--flux", "a" * 40
    snapshot = shutil.copytree(flux_directory, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit, encoding="utf-8")
    shutil.rmtree(snapshot / "transformer")
    transformer = FluxTransformer2DModel.from_pretrained(flux_directory / "transformer")
    transformer.save_pretrained(snapshot / "transformer", max_shard_size="1MB")
    [index_path] = snapshot.glob("transformer/*.index.json")
    assert len(set(json.loads(index_path.read_bytes())["weight_map"].values())) > 1
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(directory))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    pipelines = StyleFlow.load("shop/flux", adapter_path, device="cpu"), flux_pipeline
    assert max_pixel_diff(*(item.generate(SEED_PATH, "jeans")[0] for item in pipelines)) == 0


def test_pickle_file_is_rejected_unread(directory):
    (directory / "flux.ckpt").write_bytes(b"PK")
    with pytest.raises(StyleFlowError, match="Other weight formats can run code"):
        resolve_model(directory / "flux.ckpt", None)
