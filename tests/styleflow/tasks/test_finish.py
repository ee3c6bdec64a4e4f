import pytest
from PIL import Image

from styleflow import StyleFlow, StyleFlowError
from styleflow.__main__ import main
from styleflow.config.klein import FINISH_TEMPLATE
from styleflow.metadata.png import read_metadata
from tests.support.paths import SEED_PATH
from tests.support.processes import to_argv
from tests.support.synthetic_data import max_pixel_diff


@pytest.fixture
def draft_path(flux_pipeline, directory):
    flux_pipeline.generate(SEED_PATH, "a red skirt")[0].save(directory / "draft.png")
    return directory / "draft.png"


def test_command_finishes_each_draft_with_its_stored_instruction(
    draft_path, klein_directory, klein_pipeline, directory
):
    flags = ["--model", klein_directory, "--device", "cpu", "--size", 96, 128]
    main(to_argv("finish", draft_path, SEED_PATH, "-o", directory / "large.png", *flags))
    outputs = [directory / f"large-{index}.png" for index in range(2)]
    instructions = [read_metadata(path).instruction for path in outputs]
    assert instructions == ["a red skirt", "the same garment"]
    options = {"prompt_template": FINISH_TEMPLATE, "size": (96, 128)}
    [expected] = klein_pipeline.generate(draft_path, "a red skirt", **options)
    assert max_pixel_diff(Image.open(outputs[0]), expected) <= 1
    assert max_pixel_diff(klein_pipeline.again(outputs[0], draft_path), expected) == 0


def test_in_memory_draft_is_finished_at_768x1024(flux_pipeline, klein_pipeline, monkeypatch):
    calls = []
    monkeypatch.setattr(
        klein_pipeline.generator, "generate_images", lambda *args, **_: calls.append(args) or []
    )
    klein_pipeline.finish(flux_pipeline.generate(SEED_PATH, "blue jeans"))
    [([request], options)] = calls
    assert (request.size, request.seed.size) == ((768, 1024), (768, 1024))
    assert (request.instruction, options.prompt_template) == ("blue jeans", FINISH_TEMPLATE)


def test_command_never_replaces_a_draft(draft_path):
    with pytest.raises(StyleFlowError, match="input"):
        main(to_argv("finish", draft_path, "-o", draft_path))


def test_finish_needs_klein_without_an_adapter(flux_pipeline, klein_directory, klein_run):
    adapted = StyleFlow.load(klein_directory, klein_run / "styleflow.safetensors", device="cpu")
    for pipeline in (flux_pipeline, adapted):
        with pytest.raises(StyleFlowError, match="finish needs klein without an adapter"):
            pipeline.finish(SEED_PATH)


def test_command_rejects_bad_arguments_before_loading_weights(
    flux_directory, directory, monkeypatch
):
    monkeypatch.delattr(StyleFlow, "load")
    arguments = to_argv("finish", SEED_PATH, "-o", directory / "large.png")
    with pytest.raises(StyleFlowError, match="-i has 2 values for 1 images"):
        main([*arguments, "-i", "pleated", "skirt"])
    with pytest.raises(StyleFlowError, match="finish needs klein"):
        main([*arguments, "--model", str(flux_directory)])
