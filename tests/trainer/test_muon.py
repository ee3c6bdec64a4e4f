import pytest
import torch

from trainer import muon, plan


def test_orthogonalize_moves_singular_values_close_to_one():
    torch.manual_seed(0)
    matrices = torch.randn(2, 40, 12) * torch.logspace(-1, 0, 12)
    singular_values = torch.linalg.svdvals(muon.orthogonalize(matrices))
    assert 0.6 < singular_values.min() < singular_values.max() < 1.25


@pytest.mark.parametrize(
    ("precision", "expected_dtype"), [("fp32", torch.float32), ("mixed", torch.bfloat16)]
)
def test_muon_computes_in_the_precision_of_the_run(
    create_loop, monkeypatch, precision, expected_dtype
):
    dtypes = set()

    def record_dtype(matrices):
        dtypes.add(matrices.dtype)
        return matrices

    monkeypatch.setattr(muon, "orthogonalize", record_dtype)
    monkeypatch.setattr(plan, "has_fast_bf16", lambda device: True)
    create_loop(optimizer="muon", precision=precision, batch_size=1).train_step(0)
    assert dtypes == {expected_dtype}
