import json
import shutil
from types import SimpleNamespace

import psutil
import pytest
import safetensors.torch
import torch
from diffusers import Flux2KleinPipeline
from diffusers.pipelines.flux2.pipeline_flux2_klein import compute_empirical_mu

from styleflow import StyleFlow, StyleFlowError
from styleflow.adapter.lora import get_layer_shapes
from styleflow.adapter.serialization import load_adapter, save_adapter
from styleflow.config.klein import DEFAULT_CONFIG, MATCH_TEMPLATE
from styleflow.config.spec import KLEIN_SPEC
from styleflow.models.registry import resolve_model
from tests.support import small_klein
from tests.support.paths import OTHER_SEED_PATH, SEED_PATH
from tests.support.synthetic_data import max_pixel_diff
from trainer.model import add_adapter_layers, build_adapter, get_trainable_parameters

SIZE, REFERENCE_SIZE = (96, 128), 96
FULL_TRANSFORMER = {"num_layers": 5, "num_single_layers": 20, "num_attention_heads": 24}
FULL_TRANSFORMER |= {"joint_attention_dim": 7680}
FULL_QWEN = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36}
FULL_QWEN |= {"num_attention_heads": 32, "num_key_value_heads": 8}


@pytest.fixture(scope="module", params=["no adapter", "trained adapter"])
def pipelines(request, klein_base_directory):
    """StyleFlow's pipeline and diffusers', on the same weights."""
    reference = Flux2KleinPipeline.from_pretrained(klein_base_directory)
    reference.set_progress_bar_config(disable=True)
    adapter_path = None
    if request.param == "trained adapter":
        adapter_path = request.getfixturevalue("klein_run") / "styleflow.safetensors"
        reference.load_lora_weights(adapter_path)
        layer_count = sum(
            ".lora_A." in name for name, _ in reference.transformer.named_parameters()
        )
        assert layer_count == len(load_adapter(adapter_path).lora) == 14
    return StyleFlow.load(klein_base_directory, adapter_path, device="cpu"), reference


@pytest.fixture
def full_size_configs(klein_base_directory, directory):
    """klein 4B's configuration files, with no weights."""
    shutil.copytree(
        klein_base_directory, directory / "4B", ignore=shutil.ignore_patterns("*.safetensors")
    )
    for name, fields in (("transformer", FULL_TRANSFORMER), ("text_encoder", FULL_QWEN)):
        update_config(directory / "4B" / name / "config.json", fields)
    return directory / "4B"


def update_config(path, fields):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields), encoding="utf-8")


def set_total_memory(monkeypatch, gigabytes):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gigabytes * 1e9))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize("cfg", [1, 4])
@pytest.mark.parametrize(
    "seeds", [[SEED_PATH], [SEED_PATH, OTHER_SEED_PATH]], ids=["1 reference", "2 references"]
)
def test_pipeline_matches_diffusers(pipelines, seeds, cfg, monkeypatch):
    pipeline, reference = pipelines
    decoded_latents, decode = [], pipeline.generator.vae.decode
    monkeypatch.setattr(
        pipeline.generator.vae, "decode", lambda x: decoded_latents.append(x) or decode(x)
    )
    options = {"size": SIZE, "reference_size": REFERENCE_SIZE, "steps": 4, "cfg": cfg}
    [actual] = pipeline.generate(seeds[0], "red skirt", 7, references=seeds[1:], **options)

    references = [pipeline.prepare(seed, None, SIZE, REFERENCE_SIZE) for seed in seeds]
    assert references[0].size == (64, 96)
    step_latents = []
    [expected] = reference(
        references,
        MATCH_TEMPLATE.format(instruction="a red skirt"),
        width=SIZE[0],
        height=SIZE[1],
        num_inference_steps=4,
        guidance_scale=cfg,
        generator=torch.Generator().manual_seed(7),
        callback_on_step_end=lambda *args: step_latents.append(args[-1]["latents"]) or {},
    ).images
    actual_tokens = decoded_latents[0].flatten(2).mT
    torch.testing.assert_close(actual_tokens, step_latents[-1], atol=1e-4, rtol=0)
    assert max_pixel_diff(actual, expected) <= 1


def test_seed_and_adapter_each_change_the_image(klein_pipeline, klein_directory, klein_run):
    adapted = StyleFlow.load(klein_directory, klein_run / "styleflow.safetensors", device="cpu")
    [baseline] = klein_pipeline.generate(SEED_PATH, "a skirt", size=SIZE)

    def get_pixel_diff(pipeline, seed):
        return max_pixel_diff(pipeline.generate(seed, "a skirt", size=SIZE)[0], baseline)

    # Random weights respond weakly to a seed. The exact repeat shows that no diff is rounding.
    assert get_pixel_diff(klein_pipeline, SEED_PATH) == 0
    assert get_pixel_diff(klein_pipeline, OTHER_SEED_PATH) > 0
    assert get_pixel_diff(adapted, SEED_PATH) > 2


def test_text_embeddings_match_diffusers(pipelines):
    pipeline, reference = pipelines
    actual = pipeline.generator.text_encoder.encode(["red skirt", ""], pipeline.config)
    expected, _ = reference.encode_prompt([MATCH_TEMPLATE.format(instruction="a red skirt"), ""])
    torch.testing.assert_close(torch.cat([text.tokens for text in actual]), expected)


def test_single_file_needs_its_variant_and_then_matches_the_directory(
    klein_pipeline, klein_directory, directory
):
    path = directory / "klein.safetensors"
    safetensors.torch.save_file(small_klein.get_original_weights(klein_directory), path)
    with pytest.raises(StyleFlowError, match="Set components to klein .* or to klein-base"):
        StyleFlow.load(path)
    pipelines = StyleFlow.load(path, components=str(klein_directory), device="cpu"), klein_pipeline
    actual, expected = (item.generate(SEED_PATH, "a skirt", size=SIZE)[0] for item in pipelines)
    assert max_pixel_diff(actual, expected) == 0


@pytest.mark.parametrize("token_count", [48, 1024, 4096, 4356])
@pytest.mark.parametrize("num_steps", [4, 50])
def test_shift_matches_diffusers(token_count, num_steps):
    expected = compute_empirical_mu(token_count, num_steps)
    assert KLEIN_SPEC.compute_mu(token_count, num_steps) == pytest.approx(expected)


def test_defaults_follow_the_loaded_variant(klein_directory, klein_base_directory):
    for model, expected in ((klein_directory, (4, 1)), (klein_base_directory, (50, 4))):
        config = resolve_model(model, None)[0].resolve_config(DEFAULT_CONFIG)
        assert (config.steps, config.cfg) == expected
    assert DEFAULT_CONFIG.get_seed_size(DEFAULT_CONFIG.default_size) == (384, 512)


def test_fast_preset_does_not_fold_the_text(klein_pipeline):
    exact, fast = (
        klein_pipeline.generate(SEED_PATH, "a skirt", preset=preset, size=SIZE)[0]
        for preset in ("exact", "fast")  # both call the model at each of the 4 steps
    )
    assert max_pixel_diff(exact, fast) == 0


def test_refine_keeps_the_pixels_outside_the_redraw_mask(klein_pipeline):
    [start] = klein_pipeline.generate(SEED_PATH, "a skirt", size=SIZE)
    mask = start.convert("L").point(lambda _: 0)
    mask.paste(255, (0, 64, *SIZE))
    [redrawn] = klein_pipeline.generate(SEED_PATH, "jeans", 1, start=start, redraw=mask, size=SIZE)
    upper, lower = (0, 0, 96, 64), (0, 64, *SIZE)
    assert max_pixel_diff(redrawn.crop(upper), start.crop(upper)) == 0
    assert max_pixel_diff(redrawn.crop(lower), start.crop(lower)) > 20


def test_explore_cell_is_repeated_only_by_the_same_variant(
    klein_pipeline, klein_base_directory, directory
):
    options = {"size": SIZE, "reference_size": REFERENCE_SIZE, "prompt_template": "{instruction}!"}
    [cell] = klein_pipeline.explore(SEED_PATH, "a skirt", directory, **options).cells
    [expected] = klein_pipeline.generate(SEED_PATH, "a skirt", **options)
    assert expected.size == SIZE
    assert max_pixel_diff(klein_pipeline.again(cell), expected) == 0
    with pytest.raises(StyleFlowError, match="on small klein, which is not what is loaded"):
        StyleFlow.load(klein_base_directory, device="cpu").again(cell)


def test_full_size_klein_takes_the_adapter(full_size_configs, directory, monkeypatch):
    set_total_memory(monkeypatch, 32)
    family, _ = resolve_model(full_size_configs, None)
    assert family.count_parameters() == pytest.approx(3.876e9, rel=1e-3)
    transformer = family.build_meta_model()
    shapes = get_layer_shapes(transformer)
    with torch.device("meta"):
        add_adapter_layers(family, transformer, rank=2)
    weights = {
        name: torch.ones(p.shape) for name, p in get_trainable_parameters(transformer).items()
    }
    save_adapter(build_adapter(weights, DEFAULT_CONFIG), directory / "adapter.safetensors")

    _, adapter = resolve_model(full_size_configs, directory / "adapter.safetensors")
    assert adapter.config.format_version == 2
    assert len(adapter.lora) == 5 * 12 + 20 * 2
    assert adapter.lora.keys() == {name for name in shapes if "blocks" in name}
    down, up = adapter.lora["single_transformer_blocks.19.attn.to_qkv_mlp_proj"]
    assert (down.shape, up.shape) == ((2, 3072), (9 * 3072, 2))


def test_too_little_memory_is_reported_before_any_weight_is_read(full_size_configs, monkeypatch):
    set_total_memory(monkeypatch, 8)
    with pytest.raises(StyleFlowError, match="needs 17 GB .* this machine has 8 GB"):
        StyleFlow.load(full_size_configs)


def test_9b_model_is_named_with_its_licence(full_size_configs, monkeypatch, caplog):
    set_total_memory(monkeypatch, 64)
    update_config(full_size_configs / "transformer" / "config.json", {"num_attention_heads": 32})
    family, _ = resolve_model(full_size_configs, None)
    assert "9B is under the FLUX Non-Commercial License" in caplog.text
    assert "Non-Commercial" in family.spec.license


def test_negative_is_encoded_without_the_template(klein_base_directory):
    pipeline = StyleFlow.load(klein_base_directory, device="cpu")
    prompts, tokenizer = [], pipeline.generator.text_encoder.tokenizer
    recorder = SimpleNamespace(encode=lambda text: prompts.append(text) or tokenizer.encode(text))
    pipeline.generator.text_encoder.tokenizer = recorder
    pipeline.generate(SEED_PATH, "a skirt", size=SIZE, steps=1, negative="blurry")
    assert any("user\nblurry<|im_end|>" in prompt for prompt in prompts)


def test_file_of_another_width_is_rejected_with_its_licence(klein_directory, directory):
    weights = small_klein.get_original_weights(klein_directory)
    weights["img_in.weight"] = torch.zeros(4096, 128)
    safetensors.torch.save_file(weights, directory / "9b.safetensors")
    with pytest.raises(StyleFlowError, match="has width 4096.* Non-Commercial License"):
        resolve_model(directory / "9b.safetensors", None, str(klein_directory))


def test_adapter_of_the_other_family_is_rejected(
    klein_directory, flux_directory, klein_run, adapter_path
):
    with pytest.raises(StyleFlowError, match="adapter for FLUX.1, but .* is FLUX.2 klein"):
        StyleFlow.load(klein_directory, adapter_path)
    with pytest.raises(StyleFlowError, match="adapter for FLUX.2 klein, but .* is FLUX.1"):
        StyleFlow.load(flux_directory, klein_run / "styleflow.safetensors")


def test_invalid_references_and_templates_are_rejected(klein_pipeline, flux_pipeline):
    with pytest.raises(StyleFlowError, match="references has 4 images.* at most 3"):
        klein_pipeline.generate(SEED_PATH, "a skirt", references=[SEED_PATH] * 4)
    with pytest.raises(StyleFlowError, match="references has 1 images.* at most 0"):
        flux_pipeline.generate(SEED_PATH, "a skirt", references=[SEED_PATH])
    with pytest.raises(StyleFlowError, match="reference_size is 256.* Omit reference_size"):
        flux_pipeline.generate(SEED_PATH, "a skirt", reference_size=256)
    with pytest.raises(StyleFlowError, match="An instruction is empty"):
        klein_pipeline.generate(SEED_PATH, "")
    with pytest.raises(StyleFlowError, match="prompt_template: .*instruction"):
        klein_pipeline.generate(SEED_PATH, "a skirt", prompt_template="a photo of {garment}")
