import pytest
import safetensors.torch
import torch
from PIL import Image, ImageOps

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.catalog import Catalog
from styleflow.catalog.index import ImageIndex
from styleflow.images.io import CELL_KIND
from styleflow.images.output import save_image
from tests.support.paths import SEED_PATH
from tests.support.processes import to_argv
from tests.support.shop import PixelEncoder, use_pixel_encoder
from tests.support.synthetic_data import create_garment_image


@pytest.fixture
def product_directory(directory):
    (directory / "sub").mkdir()
    for index, colour in enumerate(["red", "red", "blue"]):
        image = create_garment_image("trousers", colour, index).resize((192, 288))
        image.save(directory / "sub" / f"jupe {index}.jpg")
    (directory / "corrupt.jpg").write_bytes(b"no")
    return directory


def test_match_ranks_near_duplicates_and_similar_products_first(product_directory, tmp_path):
    catalog = Catalog(product_directory, cache_directory=tmp_path / "cache")
    assert catalog.refresh() == 3
    assert "corrupt.jpg" in catalog.errors[0]
    assert list((tmp_path / "cache").rglob("*.safetensors")) == [catalog.index.path]
    image = Image.open(product_directory / "sub" / "jupe 1.jpg")
    for query in (image.resize((48, 72)), ImageOps.mirror(image)):
        assert catalog.match(query, 9)[0].name == "sub/jupe 1.jpg"
    assert catalog.match(create_garment_image("trousers", "blue", 50))[0].name == "sub/jupe 2.jpg"


def test_refresh_embeds_only_modified_images(product_directory, pixel_encoder, capsys):
    Catalog(product_directory).refresh()
    moved_path = (product_directory / "sub" / "jupe 0.jpg").rename(product_directory / "moved.jpg")
    create_garment_image("trousers", "green").save(product_directory / "sub" / "jupe 2.jpg")
    reopened = Catalog(product_directory)
    assert len(reopened) == 3
    assert reopened.refresh() == 1

    main(to_argv("match", moved_path, "--catalog", product_directory, "-n", 2, "--no-close-only"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "1.0000\tmoved.jpg"
    assert len(lines) == 2


def test_empty_directory_is_rejected(directory):
    with pytest.raises(StyleFlowError, match="contains no images"):
        Catalog(directory).match(SEED_PATH)


@pytest.fixture
def pixel_encoder(monkeypatch):
    use_pixel_encoder(monkeypatch)


def test_match_reflects_the_current_files(product_directory, pixel_encoder):
    query = create_garment_image("trousers", "green")
    catalog = Catalog(product_directory)
    catalog.refresh()
    query.save(product_directory / "new.png")
    assert Catalog(product_directory).match(query, 1)[0].name == "new.png"

    deleted_path = product_directory / "sub" / "jupe 2.jpg"
    deleted_image = Image.open(deleted_path).copy()
    deleted_path.unlink()
    for candidate in (Catalog(product_directory), catalog):
        names = {match.name for match in candidate.match(deleted_image, 9)}
        assert names == {"new.png", "sub/jupe 0.jpg", "sub/jupe 1.jpg"}


def test_match_works_with_an_unwritable_cache(product_directory, pixel_encoder, tmp_path, caplog):
    (tmp_path / "file").touch()
    catalog = Catalog(product_directory, cache_directory=tmp_path / "file")
    assert catalog.match(product_directory / "sub" / "jupe 2.jpg")[0].name == "sub/jupe 2.jpg"
    assert "without the cache" in caplog.text


def test_outputs_and_thumbnails_are_not_products(product_directory, pixel_encoder):
    image = create_garment_image("trousers", "green")
    save_image(image, product_directory / "looks" / "piece.png", CELL_KIND)
    save_image(image, product_directory / "look-1.png", "outfit")
    save_image(image, product_directory / "@eaDir" / "SYNOPHOTO_THUMB_M.png")
    names = {match.name for match in Catalog(product_directory).match(image, 9)}
    assert names == {f"sub/jupe {index}.jpg" for index in range(3)}


def test_too_many_products_to_pair_are_refused_before_indexing(directory, monkeypatch):
    monkeypatch.setattr(ImageIndex, "update", None)
    for index in range(5001):
        (directory / f"{index}.jpg").touch()
    with pytest.raises(StyleFlowError, match="5,001 .* at most 5,000"):
        main(to_argv("score", "--catalog", directory))


def test_score_omits_the_query_itself(product_directory, pixel_encoder):
    """The query is also left out when its own kind is requested."""
    query = product_directory / "sub" / "jupe 2.jpg"
    catalog = Catalog(product_directory)
    position = catalog.scorer.classify(Image.open(query))
    assert "sub/jupe 2.jpg" not in {m.name for m in catalog.score(query)}
    assert "sub/jupe 2.jpg" not in {m.name for m in catalog.suggest([query], position)}


def test_cancelled_refresh_resumes(directory, pixel_encoder):
    def cancel(*_):
        raise KeyboardInterrupt

    for index in range(18):
        create_garment_image("skirt", "red", index).save(directory / f"{index}.png")
    with pytest.raises(KeyboardInterrupt):
        Catalog(directory).refresh(cancel)
    assert Catalog(directory).refresh() == 2


def test_released_index_is_rebuilt(product_directory, pixel_encoder):
    catalog = Catalog(product_directory)
    catalog.refresh()
    tensors = safetensors.torch.load(catalog.index.path.read_bytes())
    images = [Image.open(product_directory / name) for name in catalog.index.files]
    released = {"vectors": PixelEncoder().embed_images(images)}
    released |= {name: tensors[name] for name in ("sketches", "files")}
    catalog.index.path.write_bytes(safetensors.torch.save(released))

    assert Catalog(product_directory).refresh() == 3
    assert torch.equal(Catalog(product_directory).index.features, tensors["features"])
