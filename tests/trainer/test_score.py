import pytest
import torch

from styleflow import StyleFlowError
from styleflow.catalog import Catalog
from styleflow.scoring.colour_names import FAMILIES
from styleflow.scoring.kinds import KINDS
from tests.support.processes import to_argv
from tests.support.shop import create_shop_rows, use_pixel_encoder, write_shop
from tests.support.synthetic_data import write_table
from trainer.__main__ import main
from trainer.score.dataset import OutfitDataset
from trainer.score.measurement import format_report, list_questions
from trainer.score.training import HeadSettings, train_head


def test_training_learns_a_pairing_that_similarity_does_not_show():
    """A shirt goes with the boots whose embedding is its reverse."""
    shirts = torch.randn(400, 16, generator=torch.Generator().manual_seed(0))
    shirts[:, 8:] = 0
    kinds = torch.tensor([KINDS.index("shirt"), KINDS.index("boots")]).repeat_interleave(400)
    rows = torch.arange(800)
    features = torch.cat([torch.cat([shirts, shirts.flip(1)]), torch.zeros(800, 4)], dim=1)
    outfits = rows.view(2, 400).T.tolist()
    families = (features[:, 0] > 0).long()  # black or white
    features[:, -4] = 55  # L*, equidistant from black and white
    dataset = OutfitDataset(features, kinds, families, kinds, rows, outfits, rows % 10 == 0)
    assert not dataset.is_held_out[dataset.list_training_pairs()].any()
    settings = HeadSettings(steps=100, batch_size=64, learning_rate=0.03, noise=0.1, hidden_size=8)
    head = train_head(dataset, torch.zeros(1, 20), torch.zeros(len(FAMILIES), 16), settings)
    report = format_report(head, dataset, list_questions(dataset))
    _, blank_count, auc, _, cosine_accuracy = report.splitlines()[1].split()
    assert (blank_count, cosine_accuracy) == ("80", "0.0%")
    assert float(auc) > 0.95
    predictions = head.compute_family_logits(features).argmax(dim=1)
    assert (predictions == families)[dataset.is_held_out].float().mean() > 0.8


def test_small_shop_gets_an_unmeasured_score(directory, monkeypatch, capsys):
    use_pixel_encoder(monkeypatch)
    rows = create_shop_rows(directory, ("shirt", "skirt"))
    shop_path, score_path = write_shop(directory, rows), directory / "shop.safetensors"
    members = [{"outfit": row["id"].split("-")[0], "id": row["id"]} for row in rows]
    write_table(directory / "outfits.csv", members)
    main(to_argv("score", shop_path, directory / "outfits.csv", "-o", score_path, "--steps", 40))
    output = capsys.readouterr().out
    assert "Too few outfits to measure" in output and "nan" not in output
    catalog = Catalog(shop_path, score=score_path)
    assert catalog.refresh() == 0  # the trainer's embeddings are reused
    for colour in ("red", "blue", "green"):
        assert catalog.suggest([catalog.get_product(f"{colour}-shirt")])[0].id == f"{colour}-skirt"
    with pytest.raises(StyleFlowError, match="shop.csv is .* not a safetensors file"):
        Catalog(shop_path, score=shop_path)
