"""Each backbone against its library, called directly with the same weights."""

from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image
lazy import lpips
lazy import open_clip
lazy from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
lazy from torchmetrics.image import FrechetInceptionDistance, KernelInceptionDistance

from evaluation.config import ScoringConfig
from evaluation.metrics import backbones
from evaluation.metrics.functional import compute_fid, compute_kid
from styleflow import StyleFlowError
from styleflow.models.siglip import SiglipEncoder
from tests.support.random_weights import save_inception
from tests.support.synthetic_data import COLOURS, create_garment_image

CPU = torch.device("cpu")


def create_images(category, count):
    return [create_garment_image(category, list(COLOURS)[i % 4], i) for i in range(count)]


def to_uint8_tensor(images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


@pytest.fixture(scope="module")
def inception_paths(tmp_path_factory):
    """The same random weights as a .safetensors file, and as the pickle that the libraries read."""
    weights_path = save_inception(tmp_path_factory.mktemp("inception"))
    pickle_path = weights_path.with_suffix(".pth")
    torch.save(safetensors.torch.load_file(weights_path), pickle_path)
    return weights_path, pickle_path


def test_default_fid_features_match_torch_fidelity(inception_paths):
    weights_path, pickle_path = inception_paths
    images = create_images("skirt", 1)
    reference = FeatureExtractorInceptionV3("inception", ["2048"], str(pickle_path))
    [expected] = reference(to_uint8_tensor(images))
    loaded = backbones.load_backbones(["fid"], ScoringConfig(inception_weights=weights_path), CPU)
    torch.testing.assert_close(
        loaded.inception.embed_images(images), expected, rtol=1e-4, atol=1e-5
    )


def test_antialiased_fid_and_kid_match_torchmetrics(inception_paths):
    weights_path, pickle_path = inception_paths
    real, generated = create_images("skirt", 6), create_images("trousers", 6)
    encoder = backbones.InceptionEncoder(weights_path, "antialias", CPU)
    features = encoder.embed_images(generated), encoder.embed_images(real)

    fid = FrechetInceptionDistance(feature_extractor_weights_path=str(pickle_path))
    kid = KernelInceptionDistance(fid.inception, subset_size=3)
    for metric in (fid, kid):
        metric.update(to_uint8_tensor(real), real=True)
        metric.update(to_uint8_tensor(generated), real=False)
    torch.manual_seed(0)
    assert compute_kid(*features) == pytest.approx(float(kid.compute()[0]), rel=1e-3)
    assert compute_fid(*features) == pytest.approx(float(fid.compute()), rel=1e-3)


def test_lpips_matches_its_package(alexnet_path, monkeypatch):
    network, images = backbones.LpipsNetwork(alexnet_path, 256, CPU), create_images("skirt", 2)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # for the package's legacy file
    reference = lpips.LPIPS(net="alex", pnet_rand=True, verbose=False)
    reference.net.load_state_dict(network.model.net.state_dict())
    stored_weight = safetensors.torch.load_file(alexnet_path)["features.0.weight"]
    assert torch.equal(reference.net.slice1[0].weight, stored_weight)
    resized = [image.resize((256, 256), Image.Resampling.BILINEAR) for image in images]
    expected = reference(*(lpips.im2tensor(np.asarray(image)) for image in resized))
    actual = network.compute_distances(images[:1], images[1:])
    assert actual.item() == pytest.approx(expected.item(), rel=1e-4)


def test_clip_model_has_the_activation_of_its_pretrained_tag():
    tag_config = open_clip.get_pretrained_cfg(backbones.CLIP_MODEL, backbones.CLIP_TAG)
    model_config = open_clip.get_model_config(backbones.CLIP_MODEL)
    assert tag_config
    assert bool(tag_config.get("quick_gelu")) == bool(model_config.get("quick_gelu"))


def test_clip_score_matches_open_clip(directory):
    reference, _, preprocess = open_clip.create_model_and_transforms("ViT-B-32")
    weights_path = directory / "clip.safetensors"
    safetensors.torch.save_file(reference.state_dict(), weights_path)
    encoder, [image] = backbones.ClipEncoder(weights_path, CPU), create_images("skirt", 1)
    weights_path.unlink()  # 600 MB
    with torch.no_grad():
        image_embedding = reference.eval().encode_image(preprocess(image)[None])
        text_embedding = reference.encode_text(open_clip.tokenize(["a skirt"]))
    expected = torch.cosine_similarity(image_embedding, text_embedding)
    actual = encoder.embed_images([image]) @ encoder.embed_texts(["a skirt"]).T
    assert actual.item() == pytest.approx(expected.item(), abs=1e-5)


def test_siglip_matches_transformers():
    images = create_images("skirt", 1)
    inputs = transformers.SiglipImageProcessor()(images, return_tensors="pt")
    reference = transformers.SiglipModel.from_pretrained("google/siglip-base-patch16-224")
    with torch.no_grad():
        expected = reference.get_image_features(**inputs).pooler_output
    assert torch.cosine_similarity(SiglipEncoder(CPU).embed_images(images), expected).item() > 0.999


def test_unavailable_weights_skip_only_their_metrics(siglip_directory, monkeypatch):
    monkeypatch.setattr(backbones, "InceptionEncoder", Mock(side_effect=OSError("no route")))
    config = ScoringConfig(siglip=str(siglip_directory))
    loaded = backbones.load_backbones(["fid", "kid", "catalog"], config, CPU)
    assert loaded.inception is None
    assert list(loaded.weights) == ["siglip"]
    assert "no route" in loaded.not_computed["kid"]


def test_pickled_weights_are_rejected(directory):
    path = directory / "alexnet.pth"
    path.touch()
    with pytest.raises(StyleFlowError, match="not a .safetensors file"):
        backbones.load_backbones(["lpips"], ScoringConfig(alexnet_weights=path), CPU)
