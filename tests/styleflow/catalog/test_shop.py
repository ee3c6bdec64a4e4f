"""A shop's table: its products, queries, looks and gaps."""

import itertools
from collections import Counter

import pytest
import torch

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.catalog import Catalog, recommend_looks
from styleflow.data.table_reader import read_rows
from styleflow.metadata.instruction import Description, attach_description
from styleflow.tasks import gaps
from tests.support.processes import to_argv
from tests.support.shop import create_shop_rows, use_pixel_encoder, write_shop
from tests.support.synthetic_data import create_garment_image


@pytest.fixture(scope="module")
def shop_directory(tmp_path_factory):
    """Its tables share one index, which no other test reads."""
    return tmp_path_factory.mktemp("boutique é")


@pytest.fixture(scope="module")
def shared_rows(shop_directory):
    return create_shop_rows(shop_directory)


@pytest.fixture
def rows(shared_rows, monkeypatch):
    use_pixel_encoder(monkeypatch)
    return {row["id"]: dict(row) for row in shared_rows}


@pytest.fixture
def save_shop(shop_directory, rows):
    return lambda: write_shop(shop_directory, list(rows.values()))


def test_duplicate_ids_are_named(rows, save_shop):
    rows["red-bag"]["id"], rows["red-belt"]["id"] = "blue-bag", "blue-belt"
    with pytest.raises(StyleFlowError, match="duplicate ids: blue-bag, blue-belt"):
        Catalog(save_shop()).refresh()


def test_unusable_image_omits_and_reports_its_product(rows, save_shop):
    images = {
        "red-bag": "lost.png",
        "red-belt": "shop.csv",
        "red-boots": "",
        "red-dress": "http://x",
    }
    for product_id, image in images.items():
        rows[product_id]["image"] = image
    catalog = Catalog(save_shop())
    catalog.refresh()
    assert {product.id for product in catalog.products} == rows.keys() - images.keys()
    assert len(catalog.errors) == 4
    assert any("red-bag" in error and "lost.png" in error for error in catalog.errors)


@pytest.mark.parametrize(
    ("stock", "expected"),
    [("", True), ("1,200", True), ("In stock", True), ("0.0", False), ("-2", False), ("No", False)],
)
def test_stock_is_parsed(rows, save_shop, stock, expected):
    rows["red-bag"]["stock"] = stock
    assert Catalog(save_shop()).get_product("red-bag").is_in_stock == expected


def test_unknown_stock_is_rejected(rows, save_shop):
    rows["red-shirt"]["stock"] = "ask Ana"
    with pytest.raises(StyleFlowError, match="row 2: the stock is"):
        Catalog(save_shop()).refresh()


def test_colourway_column_of_colours_does_not_group_products(rows, save_shop):
    for product_id, row in rows.items():
        row["colourway"] = product_id.split("-")[0]
    catalog = Catalog(save_shop())
    assert catalog.get_product("red-bag").style != catalog.get_product("red-skirt").style


def test_looks_have_one_available_piece_for_each_position(rows, save_shop):
    rows["red-bag"]["stock"] = "0"
    rows["red-belt"] |= {"category": "Fragrance", "name": "Eau de parfum"}
    rows["red-blazer"]["colourway"] = "red-trousers"
    catalog = Catalog(save_shop())
    results = dict(zip(rows, recommend_looks(catalog), strict=True))
    assert results.pop("red-belt") == []
    for product_id, looks in results.items():
        assert len({tuple(look.pieces.values()) for look in looks}) == 3
        for look in looks:
            body = {look.position, *look.pieces} - {"jacket", "shoes", "bag", "accessory"}
            assert body in ({"dress"}, {"top", "bottom"})
            assert len(look.pieces) == len(body) + 3
            assert not {p.id for p in look.pieces.values()} & {product_id, "red-bag", "red-belt"}
            assert look.garment.style not in {piece.style for piece in look.pieces.values()}


def test_look_score_is_the_mean_over_all_pairs(save_shop):
    catalog = Catalog(save_shop())
    [[look]] = recommend_looks(catalog, [catalog.get_product("red-shirt")], 1)
    vectors = catalog.describe_garments([look.garment, *look.pieces.values()]).vectors
    scores = [first @ second for first, second in itertools.combinations(vectors, 2)]
    assert look.score == pytest.approx(torch.stack(scores).mean().item(), abs=1e-5)


def test_bestseller_does_not_fill_every_look(rows, save_shop):
    catalog = Catalog(save_shop())
    catalog.refresh()
    vectors = catalog.garments.vectors.zero_()
    vectors[:, 0] = 0.7
    vectors[:, 1 : len(rows) + 1] = 0.7 * torch.eye(len(rows))
    vectors[list(rows).index("red-bag")] = torch.eye(vectors.shape[1])[0]
    bags = Counter(look.pieces.get("bag") for [look] in recommend_looks(catalog, count=1))
    assert 7 < bags[catalog.get_product("red-bag")] < 18  # of 28


def test_recommend_writes_ids_and_names_as_text(rows, save_shop, directory):
    rows["red-shirt"] |= {"id": "007", "name": "=1+1"}
    arguments = "recommend", "007", "--catalog", save_shop(), "-n", 2, "-o"
    main(to_argv(*arguments, directory / "looks.csv"))
    records = [row for _, row in read_rows(directory / "looks.csv", ["recommended_id"])]
    assert [*records[0]][:5] == ["product_id", "look", "position", "recommended_id", "score"]
    assert Counter((row["product_id"], row["look"]) for row in records) == {
        ("007", "1"): 5,
        ("007", "2"): 5,
    }
    assert ",'=1+1," in (directory / "looks.csv").read_text(encoding="utf-8")
    main(to_argv(*arguments, directory / "looks.pdf"))
    assert b"/Count 2" in (directory / "looks.pdf").read_bytes()
    with pytest.raises(StyleFlowError, match="is an input"):
        main(to_argv(*arguments, save_shop(), "--overwrite"))


def test_words_select_kind_and_colour(save_shop, capsys):
    for words in ("red ankle boots", "yellow boots", "red sandals"):
        main(to_argv("score", "blue-skirt", "--words", words, "--catalog", save_shop()))
    results = [line.split("\t")[-1] for line in capsys.readouterr().out.splitlines()]
    assert results == ["red-boots red boots", "nothing close", "nothing close"]


def test_nearest_product_has_the_same_kind_and_colour(rows, save_shop):
    skirt = create_garment_image("skirt", "red", 8).resize((80, 96)).rotate(4, fillcolor="#F0F0F0")
    assert Catalog(save_shop()).find_nearest(skirt, "a red skirt").id == "red-skirt"
    del rows["red-skirt"]  # red trousers and other skirts remain
    assert Catalog(save_shop()).find_nearest(skirt, "a red skirt") is None


def test_stored_instruction_names_the_nearest_kind_and_colour(save_shop, directory, capsys):
    image = create_garment_image("top", "blue", 99).rotate(4, fillcolor="#F0F0F0")
    described = attach_description(image, image, Description("An image of a red bag", None))
    assert Catalog(save_shop()).find_nearest(described).id == "red-bag"
    described.save(directory / "pick.png")
    main(to_argv("match", directory / "pick.png", "--catalog", save_shop(), "-n", 1))
    assert "red-bag" in capsys.readouterr().out


@pytest.mark.parametrize("column", ["name", "Color", "colourway"])
def test_colour_in_the_table_decides_a_doubtful_image(rows, save_shop, column):
    for product_id, row in rows.items():
        row["name"] = product_id.replace("-", "")
        row |= {column: product_id.replace("-", " ")}
    assert not Catalog(save_shop()).suggest([], words="navy skirt")
    rows["black-skirt"][column] = "Navy"
    rows["blue-skirt"][column] = "Yellow"  # which its image contradicts
    assert not Catalog(save_shop()).suggest([], words="yellow skirt")
    assert [m.id for m in Catalog(save_shop()).suggest([], words="navy skirt")] == ["black-skirt"]


def test_shade_in_a_name_is_found(rows, save_shop):
    assert not Catalog(save_shop()).suggest([], words="olive bag")
    rows["green-bag"]["name"] = "Olive tote"
    assert [m.id for m in Catalog(save_shop()).suggest([], words="olive bag")] == ["green-bag"]


def test_gaps_lists_only_what_the_shop_lacks(rows, save_shop, directory):
    def generate_image(seed, words, noise_seed):
        colour, category = words.split()
        colour = colour if noise_seed else "green"  # the first attempt has the wrong colour
        create_garment_image(category, colour, 8).save(path := directory / f"{noise_seed}.png")
        return path

    for product_id in ("red-skirt", *(key for key in rows if key.endswith("trousers"))):
        del rows[product_id]
    catalog = Catalog(save_shop())
    catalog.scorer.head = head = type(catalog.scorer.head)(**vars(catalog.scorer.head))
    head.kind_weights = torch.zeros_like(head.kind_weights)
    head.kind_weights[gaps.KINDS.index("skirt"), -1] = 1
    candidates = gaps.generate_candidates(generate_image, catalog, ["red skirt", "black skirt"])
    assert gaps.rank_gaps(catalog, {}) == []
    assert gaps.rank_gaps(catalog, {"black skirt": directory / "1.png"}) == []  # one is in stock
    assert candidates == {"red skirt": directory / "1.png"}
    gaps.save_gaps(gaps.rank_gaps(catalog, candidates), directory / "g.pdf", directory / "g.csv")
    [(_, record)] = read_rows(directory / "g.csv", ["words"])
    assert record["nearest_id"].endswith("-skirt")
    assert "skirt" not in record["product_ids"] and "dress" not in record["product_ids"]
