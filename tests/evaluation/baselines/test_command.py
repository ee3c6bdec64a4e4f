import json

import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from PIL import Image

from evaluation.baselines.command import main
from styleflow import StyleFlowError
from tests.evaluation.helpers import read_summary
from tests.support.processes import to_argv
from tests.support.synthetic_data import max_pixel_diff
from tests.trainer.helpers import assert_identical


@pytest.fixture(scope="module")
def text_encoder_directory(shared_directory):
    """A CLIP with random weights, and one token for each character."""
    directory, characters = shared_directory / "small clip", "?abcdefghijklmnopqrstuvwxyz$"
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    text_config = sizes | {"num_attention_heads": 2, "vocab_size": 28, "eos_token_id": 27}
    vision_config = sizes | {"num_attention_heads": 2, "image_size": 32}
    torch.manual_seed(0)
    config = transformers.CLIPConfig(text_config=text_config, vision_config=vision_config)
    transformers.CLIPModel(config).save_pretrained(directory)
    vocabulary = {character: index for index, character in enumerate(characters)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="?"))
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "$A end", special_tokens=[("end", 27)]
    )
    tokenizer.save(str(directory / "tokenizer.json"))
    return directory


@pytest.fixture
def train_baseline(benchmark_directory, text_encoder_directory):
    def run_command(name, output, epochs, *flags):
        settings = "--width", 4, "--batch-size", 4, "--text-encoder", text_encoder_directory
        settings += "--learning-rate", 0.01, "--epochs", epochs
        main(to_argv(name, benchmark_directory, "-o", output, *settings, *flags))
        return json.loads((output / "baseline.json").read_bytes())

    return run_command


@pytest.mark.parametrize(
    ("name", "side", "reads_text"),
    [("pix2pixcm", 64, False), ("mgcm", 64, True), ("geco", 128, True)],
)
def test_baseline_learns_and_its_outputs_are_scored(
    name, side, reads_text, train_baseline, benchmark_directory, score_directory, directory
):
    record = train_baseline(name, directory / "run", 4)
    assert record["validation_l1"][record["epoch"] - 1] < record["validation_l1"][0]
    assert bool(record["text_encoder"]) == reads_text

    high, low = (min(directory.glob(f"run/*/test/prompt_{x}/*.jpg")) for x in ("detailed", "low"))
    assert Image.open(high).size == (side, side)
    assert (max_pixel_diff(Image.open(high), Image.open(low)) > 2) == reads_text

    flags = "--metrics", "catalog", "--levels", "high"
    scores = score_directory(benchmark_directory, directory / "run", directory / "scores", *flags)
    assert 0 < read_summary(scores)["rows"]["high"]["metrics"]["mrr@50"]["value"] <= 1


def test_resumed_run_equals_an_uninterrupted_one(train_baseline, directory):
    train_baseline("mgcm", directory / "resumed", 1)
    paths = [directory / name / "state.safetensors" for name in ("resumed", "whole")]
    for path in paths:
        train_baseline("mgcm", path.parent, 2)
    assert_identical(*(safetensors.torch.load(path.read_bytes()) for path in paths))

    with pytest.raises(StyleFlowError, match=r"other settings \(random_seed\)"):
        train_baseline("mgcm", directory / "resumed", 3, "--random-seed", 1)
    with pytest.raises(StyleFlowError, match="is the output of the mgcm baseline"):
        train_baseline("geco", directory / "resumed", 1)
