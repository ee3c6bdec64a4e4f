"""The nodes in a graph: batching, invalid input, caching and cancellation."""

import re

import pytest
import torch
from websocket import create_connection

from benchmarks.comfyui import Graph
from styleflow import StyleFlowError
from tests.support.graphs import OTHER_SEED_NAME, SEED_NAME, ProbeGraph
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import wait_until


def get_process_info(comfyui):
    graph = Graph()
    graph.add_node("GetProcessInfo")
    return comfyui.run_graph(graph).outputs["GetProcessInfo-0"]


def test_every_node_has_tooltips_and_help_page(node_schemas):
    assert len(node_schemas) == 15
    for node_id, schema in node_schemas.items():
        inputs = schema["input"]
        for name, (_, options) in (inputs["required"] | inputs.get("optional", {})).items():
            assert options["tooltip"], (node_id, name)
        assert (REPOSITORY_ROOT / "nodes" / "web" / "docs" / f"{node_id}.md").is_file()


def test_no_output_has_the_name_of_an_input(node_schemas):
    """ComfyUI 0.3.64 stops loading the pack at such a node."""
    for node_id, schema in node_schemas.items():
        input_names = schema["input"]["required"] | schema["input"].get("optional", {})
        assert not input_names.keys() & schema["output_name"], node_id


def test_pack_does_not_modify_sys_path(comfyui):
    sys_path = get_process_info(comfyui)["sys_path"]
    assert not [entry for entry in sys_path if "styleflow-0.1" in entry]


def test_item_is_independent_of_its_batch(create_flux_graph, flux_graph):
    flux_graph.concat_seed(image=flux_graph.load_seed_batch(), variants=2)
    batch = flux_graph.sample_latent(noise_seed=3).compute_tensor()
    single_graph = create_flux_graph().load_adapter().concat_seed(OTHER_SEED_NAME)
    expected = single_graph.sample_latent(noise_seed=3 + 2).compute_tensor()
    assert len(batch) == 4
    torch.testing.assert_close(batch[2:3], expected, atol=1e-4, rtol=0)


def add_ksampler(graph):
    return graph.add_ksampler(graph.build_instruction(), graph.build_instruction())


@pytest.mark.parametrize("add_sampler", [ProbeGraph.sample_latent, add_ksampler])
def test_missing_seed_is_rejected(flux_graph, add_sampler):
    with pytest.raises(StyleFlowError, match="model has no seed"):
        add_sampler(flux_graph.add_empty_latent()).compute_tensor()


@pytest.mark.parametrize("add_sampler", [ProbeGraph.sample_latent, add_ksampler])
def test_mismatched_batch_sizes_are_rejected(flux_graph, add_sampler):
    flux_graph.concat_seed(image=flux_graph.load_seed_batch()).add_empty_latent(batch_size=3)
    with pytest.raises(StyleFlowError, match="sizes do not match: model has 2.* latent has 3"):
        add_sampler(flux_graph).compute_tensor()


def test_mismatched_latent_size_is_rejected(flux_graph):
    flux_graph.concat_seed().add_empty_latent(width=128).sample_latent()
    with pytest.raises(StyleFlowError, match="latent is 128x96 .* the seed is 64x96"):
        flux_graph.compute_tensor()


def test_denoise_without_start_image_is_rejected(flux_graph):
    with pytest.raises(StyleFlowError, match=r"latent is empty, but denoise \(0.5\)"):
        flux_graph.concat_seed().sample_latent(denoise=0.5).compute_tensor()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"text": "jeans " * 600}, "above the limit"),
        ({"text": "синие джинсы"}, "non-Latin script"),
    ],
)
def test_invalid_instruction_is_rejected(flux_graph, inputs, message):
    with pytest.raises(StyleFlowError, match=message):
        flux_graph.compute_tensor(flux_graph.build_instruction(**inputs))


def test_empty_garment_mask_is_rejected(flux_graph):
    mask = flux_graph.add_node("SolidMask", value=0, width=384, height=512)[0]
    with pytest.raises(StyleFlowError, match="no garment is left"):
        flux_graph.concat_seed(image=flux_graph.load_garment()[0], mask=mask).compute_tensor()


def test_path_outside_allowed_directories_is_rejected(flux_graph):
    with pytest.raises(StyleFlowError, match="not in ComfyUI"):
        flux_graph.concat_seed("../log.txt").compute_tensor()


def test_mini_rejects_untrained_category(mini_graph):
    with pytest.raises(StyleFlowError, match=r"was not trained on \(swimwear\).*jacket, jeans"):
        mini_graph.compute_tensor(mini_graph.build_instruction("a swimsuit"))


def test_attributes_encode_like_equivalent_text(flux_graph):
    attributes = {"category": "skirt", "colour": "olive", "material": "wool"}
    from_attributes = flux_graph.build_instruction("", level="medium", **attributes)
    expected = flux_graph.compute_tensor(flux_graph.build_instruction("olive skirt"))
    assert torch.equal(flux_graph.compute_tensor(from_attributes), expected)


def test_only_changed_nodes_rerun(create_flux_graph):
    def get_cached_node_ids(seed_name, instruction):
        graph = create_flux_graph().load_adapter().concat_seed(seed_name)
        graph.sample_latent(instruction).compute_tensor()
        return set(graph.execution.cached_node_ids)

    get_cached_node_ids(SEED_NAME, "jeans")
    after_new_text = get_cached_node_ids(SEED_NAME, "a skirt")
    assert {"StyleFlowLoader-0", "StyleFlowSeedLatentConcat-0"} <= after_new_text
    after_new_seed = get_cached_node_ids(OTHER_SEED_NAME, "a skirt")
    assert {"StyleFlowLoader-0", "StyleFlowInstructionBuilder-0"} <= after_new_seed
    assert "StyleFlowSeedLatentConcat-0" not in after_new_seed


def test_cancel_stops_sampling_and_leaves_no_state(create_flux_graph, flux_graph, comfyui):
    expected = flux_graph.concat_seed().sample_latent().compute_tensor()
    websocket_url = comfyui.url.replace("http", "ws") + "/ws?clientId=test"
    websocket = create_connection(websocket_url, timeout=60)
    slow_graph = create_flux_graph().load_adapter().concat_seed(width=768, height=768)
    slow_graph.sample_latent(steps=1000)
    slow_graph.add_node("PreviewImage", images=slow_graph.decode_latent())
    response = comfyui.request_json("/prompt", {"prompt": slow_graph, "client_id": "test"})
    wait_until(lambda: isinstance(websocket.recv(), bytes))  # the first step's preview image
    comfyui.request_json("/interrupt", {})
    later_steps = []
    while "execution_interrupted" not in (message := str(websocket.recv())):
        later_steps += re.findall(r'"type": "progress".*?"value": (\d+)', message)
    websocket.close()
    assert max(map(int, later_steps), default=0) < 10  # a few steps pass during the request
    with pytest.raises(StyleFlowError, match="interrupted"):
        comfyui.wait_for_result(response["prompt_id"])
    graph = create_flux_graph().load_adapter().concat_seed().sample_latent()
    assert torch.equal(graph.compute_tensor(), expected)


def test_memory_does_not_grow_over_200_runs(create_flux_graph, comfyui):
    def measure_bytes_after(iterations):
        for iteration in iterations:
            graph = create_flux_graph().load_adapter()
            graph.concat_seed(seed_strength=1 + iteration / 1000, width=96, height=128)
            graph.sample_latent(f"jeans number {iteration}", steps=1)
            graph.add_node("PreviewAny", source=graph.latent)
            prompt_id = comfyui.queue_graph(graph)
        comfyui.wait_for_result(prompt_id)
        rss_bytes, graph = get_process_info(comfyui)["rss_bytes"][0], Graph()
        graph.add_node("CountTensorBytes")
        return rss_bytes, comfyui.run_graph(graph).outputs["CountTensorBytes-0"]["bytes"][0]

    initial_rss_bytes, initial_tensor_bytes = measure_bytes_after(range(20))
    rss_bytes, tensor_bytes = measure_bytes_after(range(20, 220))
    assert rss_bytes - initial_rss_bytes < 40e6
    # ComfyUI's cache may keep each run's seed image, of 147 kB.
    assert (tensor_bytes - initial_tensor_bytes) / 200 < 200_000


def test_seed_affects_mini_draft_refined_by_flux(create_flux_graph):
    def refine_draft(seed_name):
        graph = create_flux_graph()
        flux_links = graph.model, graph.clip, graph.vae
        graph.model = None
        graph.load_adapter("mini").concat_seed(seed_name)
        draft = graph.sample_latent("trousers", steps=4).decode_latent()
        graph.model, graph.clip, graph.vae = flux_links
        scaling = {"upscale_method": "lanczos", "width": 128, "height": 192, "crop": "disabled"}
        upscaled = graph.add_node("ImageScale", image=draft, **scaling)[0]
        graph.latent = graph.add_node("VAEEncode", pixels=upscaled, vae=graph.vae)[0]
        prompt = ["StyleFlowInstructionBuilder-0", 1]
        text = graph.add_node("CLIPTextEncode", clip=graph.clip, text=prompt)[0]
        graph.add_ksampler(text, text)
        graph["KSampler-0"]["inputs"]["denoise"] = 0.6
        return graph.compute_tensor()

    assert not torch.allclose(refine_draft(SEED_NAME), refine_draft(OTHER_SEED_NAME), atol=1e-3)
