import json
import pickle
import shutil

import pytest
import torch

from styleflow import StyleFlow, StyleFlowError
from styleflow.adapter.serialization import MINI_PATH, load_adapter, save_adapter
from tests.support import small_flux
from tests.support.paths import SEED_PATH
from tests.support.synthetic_data import max_pixel_diff


def test_round_trip_generates_the_same_image_under_another_rng_state(
    flux_pipeline, flux_directory, adapter_path, directory
):
    save_adapter(load_adapter(adapter_path), directory / "copy.safetensors")
    torch.manual_seed(99)
    reloaded = StyleFlow.load(flux_directory, directory / "copy.safetensors", device="cpu")
    assert reloaded.config == small_flux.ADAPTER_CONFIG
    [actual] = reloaded.generate(SEED_PATH, "jeans")
    [expected] = flux_pipeline.generate(SEED_PATH, "jeans")
    assert max_pixel_diff(actual, expected) == 0


def test_bundled_mini_is_small_folded_and_seeded():
    adapter = load_adapter(MINI_PATH)
    assert MINI_PATH.stat().st_size <= 30e6
    assert adapter.config.folding
    assert adapter.seed_columns.any()
    assert adapter.config.default_size == (144, 192)


def write_corrupt_adapter(cause, path, valid_path):
    lora = small_flux.create_random_lora(input_width=128)
    down, up = lora["transformer_blocks.0.attn.to_q"]
    if cause == "truncated":
        path.write_bytes(valid_path.read_bytes()[:-100])
    elif cause == "not a safetensors":
        path.write_bytes(pickle.dumps({"weights": [1, 2, 3]}))
    elif cause == "no input columns":
        small_flux.save_lora(path, small_flux.create_random_lora())
    elif cause == "unexpected key":
        small_flux.save_lora(path, lora, {"text_encoder.layer.weight": torch.ones(1)})
    elif cause == "match nothing":
        lora["transformer_blocks.7.attn.to_q"] = down.clone(), up.clone()
        small_flux.save_lora(path, lora)
    elif cause == "non-finite":
        small_flux.save_lora(path, lora | {"transformer_blocks.0.attn.to_q": (down / 0, up)})
    elif cause == "of width 256":
        small_flux.save_lora(path, {"x_embedder": (torch.ones(4, 128), torch.ones(256, 4))})
    elif cause == "format_version later":
        small_flux.save_lora(path, lora, header={"styleflow": '{"format_version": 3}'})
    elif cause == "trained on Mini":
        shutil.copy(MINI_PATH, path)


@pytest.mark.parametrize(
    "cause",
    ["truncated", "not a safetensors", "no input columns", "unexpected key", "match nothing"]
    + ["non-finite", "of width 256", "format_version later", "trained on Mini", "no such file"],
)
def test_invalid_adapter_error_names_file_and_cause(flux_directory, adapter_path, directory, cause):
    write_corrupt_adapter(cause, directory / "bad.safetensors", adapter_path)
    with pytest.raises(StyleFlowError, match=f"bad.safetensors.*{cause}"):
        StyleFlow.load(flux_directory, directory / "bad.safetensors")


@pytest.mark.parametrize(
    ("alpha_keys", "peft_config", "query_scale", "key_scale"),
    [
        ({"to_q": 2.0}, {}, 0.5, 1),
        ({}, {"lora_alpha": 8, "alpha_pattern": {"to_q": 12}}, 3, 2),
        ({}, {"lora_alpha": 8, "use_rslora": True}, 4, 4),
    ],
)
def test_alpha_scales_each_layer(directory, alpha_keys, peft_config, query_scale, key_scale):
    lora, block = (
        small_flux.create_random_lora(rank=4, input_width=128),
        "transformer_blocks.0.attn",
    )
    extra = {f"transformer.{block}.{k}.alpha": torch.tensor(v) for k, v in alpha_keys.items()}
    metadata = {f"transformer.{key}": value for key, value in peft_config.items()}
    header = {"lora_adapter_metadata": json.dumps(metadata)}
    adapter = load_adapter(small_flux.save_lora(directory / "a.safetensors", lora, extra, header))
    for name, scale in ((f"{block}.to_q", query_scale), (f"{block}.to_k", key_scale)):
        torch.testing.assert_close(adapter.lora[name], (lora[name][0], lora[name][1] * scale))
