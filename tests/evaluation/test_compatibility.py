import pytest

from styleflow.images.io import load_image
from styleflow.models.siglip import SIGLIP_MODEL_ID
from styleflow.scoring.compatibility import GarmentScorer
from tests.evaluation.helpers import create_test_rows, export_list, read_results, read_summary
from tests.support.synthetic_data import create_garment_image, write_table


def test_compatibility_column_equals_the_scorers_value(score_directory, directory):
    [row] = create_test_rows(directory, 1)
    table, image = write_table(directory / "pairs.csv", [row]), create_garment_image("skirt", "red")
    [entry] = export_list(table, directory / "list", "--levels", "high")
    path = (directory / "images" / entry["file"]).with_suffix(".png")
    path.parent.mkdir(parents=True)
    image.save(path)
    flags = "--levels", "high", "--siglip", SIGLIP_MODEL_ID
    run = score_directory(table, directory / "images", directory / "scores", *flags)

    scorer = GarmentScorer()
    [expected] = scorer.score_candidates([image], [load_image(directory / row["seed"])])
    actual = read_summary(run)["rows"]["high"]["metrics"]["compatibility"]["value"]
    assert actual == pytest.approx(expected, abs=1e-3)
    assert read_results(run)["compatibility_digest"] == scorer.head.digest
