import torch
from diffusers import FluxTransformer2DModel

from styleflow import StyleFlow
from styleflow.adapter.lora import get_layer_shapes
from styleflow.adapter.serialization import MINI_PATH, load_adapter
from styleflow.config.adapter import AdapterConfig
from styleflow.models.flux1.family import Flux1Family
from tests.support.paths import SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import max_pixel_diff
from tests.trainer.helpers import SMALL_SIZE_FLAGS
from trainer.__main__ import main
from trainer.model import add_adapter_layers, build_adapter, get_trainable_parameters


def test_adapter_has_the_expected_shapes_on_full_size_flux():
    with torch.device("meta"):
        transformer = FluxTransformer2DModel(guidance_embeds=True)
        layer_shapes = get_layer_shapes(transformer)
        add_adapter_layers(Flux1Family("FLUX.1-dev", dict(transformer.config)), transformer, 16)
    parameters = get_trainable_parameters(transformer)
    adapter = build_adapter(parameters, AdapterConfig())
    adapter.check_compatible(layer_shapes, "FLUX.1-dev")
    assert len(adapter.lora) == 1 + 19 * 12 + 38 * 3
    assert adapter.seed_columns.shape == (3072, 64)
    down, up = adapter.lora["transformer_blocks.18.ff_context.net.2"]
    assert (down.shape, up.shape) == ((16, 12288), (3072, 16))
    lora_count = 16 * ((64 + 3072) + 19 * (8 * 2 * 3072 + 4 * 5 * 3072) + 38 * 3 * 2 * 3072)
    assert sum(parameter.numel() for parameter in parameters.values()) == lora_count + 3072 * 64


def test_fine_tuning_mini_starts_from_the_packaged_adapter(three_pairs, directory):
    flags = "--model mini --steps 1 --learning-rate 1e-9 --batch-size 2".split()
    main(to_argv(three_pairs, "-o", directory / "run", *flags, *SMALL_SIZE_FLAGS))
    actual = load_adapter(directory / "run" / "styleflow.safetensors")
    expected = load_adapter(MINI_PATH)
    torch.testing.assert_close(actual.lora, expected.lora)
    torch.testing.assert_close(actual.seed_columns, expected.seed_columns)


def test_full_training_starts_from_the_images_of_the_packaged_model(
    three_pairs, mini_pipeline, directory
):
    flags = "--model mini --recipe mini --train full --steps 1 --learning-rate 1e-9".split()
    main(to_argv(three_pairs, "-o", directory / "run", *flags, "--batch-size", 1))
    path = directory / "run" / "styleflow.safetensors"
    assert not load_adapter(path).lora
    actual, expected = (
        pipeline.generate(SEED_PATH, "a matching skirt", steps=2)
        for pipeline in (StyleFlow.load(path, device="cpu"), mini_pipeline)
    )
    assert max_pixel_diff(actual, expected) <= 4  # the merged weights are rounded to fp16
