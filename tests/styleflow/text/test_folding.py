import pytest
import torch
from diffusers import FluxTransformer2DModel

from styleflow.config.adapter import Folding
from styleflow.models.base import Conditioning
from styleflow.models.flux1.family import Flux1Family
from styleflow.models.flux1.folding import fold_padding, get_folded_length
from styleflow.models.text_embeddings import stack_embeddings
from tests.support.small_flux import TRANSFORMER


@pytest.mark.parametrize("random_seed", range(3))
@torch.no_grad()
def test_folding_equal_tokens_is_exact_even_in_a_mixed_batch(random_seed):
    torch.manual_seed(random_seed)
    transformer = FluxTransformer2DModel(**TRANSFORMER)
    family = Flux1Family("random", dict(transformer.config))
    latents, pooled = torch.randn(1, 16, 6, 8), torch.randn(32)
    prompt_length = 5 + 9 * random_seed
    padding = torch.randn(7, 32)[torch.randint(7, (512 - prompt_length,))]
    tokens = torch.cat([torch.randn(prompt_length, 32), padding])

    def predict_first_row(*texts):
        batch = latents.expand(len(texts), -1, -1, -1)
        conditioning = Conditioning(stack_embeddings(texts), guidance=3.5)
        return family.predict_velocity(transformer, batch, torch.tensor(0.5), conditioning)[0]

    unfolded = fold_padding(tokens, prompt_length, pooled, None)
    folded = fold_padding(tokens, prompt_length, pooled, Folding())
    assert folded.tokens.shape[1] == 64
    assert folded.log_counts.exp().sum().item() == pytest.approx(512)
    expected = predict_first_row(unfolded)
    torch.testing.assert_close(predict_first_row(folded), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(predict_first_row(folded, unfolded), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("prompt_length", "expected"), [(1, 64), (48, 64), (49, 72), (200, 216), (510, 512)]
)
def test_folded_length_grows_so_that_no_prompt_is_truncated(prompt_length, expected):
    assert get_folded_length(prompt_length, 512, Folding()) == expected
