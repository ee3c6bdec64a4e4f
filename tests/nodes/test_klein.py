"""FLUX.2 klein through the nodes, against the headless pipeline."""

import pytest
import torch

from styleflow import StyleFlow, StyleFlowError
from styleflow.config.options import SamplingOptions, resolve_options
from styleflow.generator import GenerationRequest
from tests.support.graphs import KLEIN_ADAPTER_NAME, ProbeGraph, compute_relative_error
from tests.support.paths import OTHER_SEED_PATH, SEED_PATH
from tests.support.synthetic_data import max_pixel_diff

SIZE, REFERENCE_SIZE = (96, 128), 96
SEED_INPUTS = {"width": SIZE[0], "height": SIZE[1], "reference_size": REFERENCE_SIZE}
INSTRUCTION, NOISE_SEED = "blue (cotton) jeans", 3  # the defaults of `sample_latent`


@pytest.fixture(scope="module")
def adapted_pipeline(klein_directory, klein_run):
    return StyleFlow.load(klein_directory, klein_run / "styleflow.safetensors", device="cpu")


def load_klein(graph, adapter="none", variant="distilled"):
    graph.load_adapter(adapter)
    graph[graph.model[0]]["inputs"]["klein_variant"] = variant
    return graph


def sample_headless(pipeline, seed_paths, **option_values):
    options = SamplingOptions(size=SIZE, **option_values)
    params = resolve_options(options, pipeline.config, has_negative=False)
    seed, *references = (pipeline.prepare(path, None, SIZE, REFERENCE_SIZE) for path in seed_paths)
    request = GenerationRequest(seed, INSTRUCTION, NOISE_SEED, references=references)
    return pipeline.generator.sampler.sample(
        pipeline.generator.encode_requests([request], options, params), params
    )


def add_reference(graph, conditioning, image):
    """Add a further seed with stock nodes."""
    image.save(graph.server.base_directory / "input" / "reference.png")
    pixels = graph.add_node("LoadImage", image="reference.png")[0]
    latent = graph.add_node("VAEEncode", pixels=pixels, vae=graph.vae)[0]
    return graph.add_node("ReferenceLatent", conditioning=conditioning, latent=latent)[0]


@pytest.mark.parametrize("cfg", [1, 4])
@pytest.mark.parametrize("reference_count", [1, 2])
@pytest.mark.parametrize("adapter", ["none", KLEIN_ADAPTER_NAME])
def test_latent_matches_pipeline(
    klein_graph, klein_pipeline, adapted_pipeline, adapter, reference_count, cfg
):
    pipeline = klein_pipeline if adapter == "none" else adapted_pipeline
    graph = load_klein(klein_graph, adapter).concat_seed(**SEED_INPUTS)
    conditioning = graph.build_instruction()
    if reference_count == 2:
        reference = pipeline.prepare(OTHER_SEED_PATH, None, SIZE, REFERENCE_SIZE)
        conditioning = add_reference(graph, conditioning, reference)
    actual = graph.sample_latent(conditioning=conditioning, cfg=cfg).compute_tensor()
    expected = sample_headless(pipeline, [SEED_PATH, OTHER_SEED_PATH][:reference_count], cfg=cfg)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_base_variant_and_seed_guidance_match_pipeline(klein_graph, klein_base_directory):
    graph = load_klein(klein_graph, variant="base")
    options = {"steps": 4, "seed_guidance": 2}
    actual = graph.concat_seed(**SEED_INPUTS).sample_latent(**options).compute_tensor()
    pipeline = StyleFlow.load(klein_base_directory, device="cpu")
    expected = sample_headless(pipeline, [SEED_PATH], **options)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_negative_omits_the_template_like_the_pipeline(klein_graph, klein_base_directory):
    graph = load_klein(klein_graph, variant="base").concat_seed(**SEED_INPUTS)
    positive = graph.build_instruction()
    # This does not make `positive` a negative.
    zeroed = graph.add_node("ConditioningZeroOut", conditioning=positive)[0]
    graph.add_node("CFGGuider", model=graph.model, positive=positive, negative=zeroed, cfg=1)
    graph.sample_latent(conditioning=positive, negative=graph.build_instruction("pink"), steps=2)
    pipeline = StyleFlow.load(klein_base_directory, device="cpu")
    expected = sample_headless(pipeline, [SEED_PATH], negative="pink", steps=2)
    torch.testing.assert_close(graph.compute_tensor(), expected, atol=1e-4, rtol=0)


def test_negative_on_distilled_klein_is_rejected(klein_graph, klein_pipeline):
    graph = load_klein(klein_graph).concat_seed(**SEED_INPUTS)
    with pytest.raises(StyleFlowError, match="negative is not supported by distilled klein"):
        graph.sample_latent(negative=graph.build_instruction("pink")).compute_tensor()
    with pytest.raises(StyleFlowError, match="negative is not supported by distilled klein"):
        klein_pipeline.generate(SEED_PATH, "a skirt", negative="pink", size=SIZE)


def test_empty_instruction_without_an_adapter_is_rejected(klein_graph):
    graph = load_klein(klein_graph)
    with pytest.raises(StyleFlowError, match="instruction is empty"):
        graph.compute_tensor(graph.build_instruction(""))


def test_variant_is_required(klein_graph):
    with pytest.raises(StyleFlowError, match="klein_variant is unset"):
        klein_graph.load_adapter("none").concat_seed(**SEED_INPUTS).compute_tensor()


def test_text_encoder_of_klein_9b_is_rejected(klein_graph):
    klein_graph.clip = klein_graph.add_node("UseKlein9BTokenizer", clip=klein_graph.clip)[0]
    with pytest.raises(StyleFlowError, match="encoder of klein 4B. Load qwen_3_4b"):
        load_klein(klein_graph).concat_seed(**SEED_INPUTS).compute_tensor()


def test_memory_estimate_includes_the_seed(create_klein_graph):
    def get_estimate(reference_size):
        graph = load_klein(create_klein_graph())
        graph.concat_seed(**SEED_INPUTS | {"reference_size": reference_size})
        inputs = {"model": graph.model, "conditioning": graph.build_instruction()}
        return graph.compute_tensor(graph.add_node("EstimateMemory", **inputs)[0])

    assert get_estimate(128) > get_estimate(64)


def test_explore_matches_pipeline(klein_graph, klein_pipeline):
    graph = load_klein(klein_graph)
    inputs = {"model": graph.model, "clip": graph.clip, "vae": graph.vae, **SEED_INPUTS}
    inputs |= {"instructions": "a skirt", "seed_folder": "", "variants": 1, "name": "klein"}
    inputs |= {"noise_seed": 0, "steps": 0, "guidance": 0, "cfg": 0}
    template = "Match image 1 with {instruction}."
    outputs = graph.add_node(
        "StyleFlowExplore", image=graph.load_garment()[0], prompt_template=template, **inputs
    )
    options = {"size": SIZE, "reference_size": REFERENCE_SIZE, "prompt_template": template}
    [expected] = klein_pipeline.generate(SEED_PATH, "a skirt", **options)
    assert max_pixel_diff(graph.compute_images(outputs[1])[0], expected) <= 1


def test_stock_lora_loader_reads_every_key(create_klein_graph):
    log_length = len(create_klein_graph().server.read_log())
    graphs = [
        load_klein(create_klein_graph().load_lora(KLEIN_ADAPTER_NAME)),
        load_klein(create_klein_graph(), KLEIN_ADAPTER_NAME),
        load_klein(create_klein_graph()),
    ]
    inputs = SEED_INPUTS | {"reference_size": 128}  # no padding, whose colour the adapter sets
    stock, styleflow, plain = (
        graph.concat_seed(**inputs).sample_latent().compute_tensor() for graph in graphs
    )
    torch.testing.assert_close(stock, styleflow, atol=1e-4, rtol=0)
    assert compute_relative_error(stock, plain) > 0.01
    assert "lora key not loaded" not in graphs[0].server.read_log()[log_length:]


def test_adapter_of_the_other_family_is_rejected(create_klein_graph, create_flux_graph):
    for graph, message in (
        (create_klein_graph().load_adapter(), "adapter for FLUX.1, but model is FLUX.2 klein"),
        (create_flux_graph().load_adapter(KLEIN_ADAPTER_NAME), "klein, but model is FLUX.1"),
        (create_flux_graph().load_adapter("none"), "model is FLUX.1, which needs an adapter"),
    ):
        with pytest.raises(StyleFlowError, match=message):
            graph.concat_seed().compute_tensor()


def test_comfyui_without_klein_is_rejected_before_a_model_loads(comfyui, klein_graph):
    def set_klein_support(is_supported):
        graph = ProbeGraph(comfyui)
        graph.add_node("SetKleinSupport", is_supported=is_supported)
        comfyui.run_graph(graph)

    set_klein_support(False)
    try:  # loading the encoders would now fail with an AttributeError
        with pytest.raises(StyleFlowError, match="too old for FLUX.2 klein"):
            klein_graph.load_adapter("none").concat_seed().compute_tensor()
    finally:
        set_klein_support(True)
