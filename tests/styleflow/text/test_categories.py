import pytest

from styleflow.text.categories import (
    find_garment_noun,
    find_requested_categories,
    normalize_category,
)

# Phrases, and the product types of H&M, Mango and Shopify, separated by semicolons.
NAMES_BY_CATEGORY = {
    "trousers": "paper bag waist trouser; paper-bag trousers; dress pant; boot-cut PANTS; chino; "
    "suit trousers; pull on trousers; Outdoor trousers; Pyjama Trousers; Trousers & leggings; "
    "Apparel & Accessories > Clothing > Pants; Suits > Suit Pants; tuxedo stripe pants",
    "jeans": "boot cut jean; bell bottom jeans; top-stitched jeans; jeans cut wide; Denims",
    "leggings": "Leggings/Tights; Leggings and joggers; sports tights; legging",
    "joggers": "jogging bottoms; sweatpant; track pants",
    "shorts": "Bermudas; swim shorts; jean shorts; hot pants",
    "skirt": "a short skirt with a belt; Skirts and shorts; mini-skirt; Skorts; jeans skirt",
    "bottoms": "Bottoms; Pyjama bottom",
    "top": "crop-top; Vest top; T-Shirts; t shirt; Poloshirts; dress shirt; Shirts & Tops; "
    "Sweater Vest; cap-sleeve blouse; Knitwear; jumper",
    "jacket": "jeans jacket; jean jacket; shirt-jacket; Coats & Jackets; Trenchcoats; Outerwear; "
    "Outdoor Waistcoat; Jacket (Cazadora); suit jacket; bomber",
    "dress": "shirt-dress; shirtdress; T-shirt dress; sweater midi dress; Dresses and jumpsuits",
    "jumpsuit": "Jumpsuit/Playsuit; Jumpsuits & Rompers; Dungarees; boiler suit",
    "suit": "trouser suit; skirt suit",
    "shoes": "dress shoes; sock boots; high-top sneakers; high-tops; flip-flops; Flip flop; "
    "Ballerinas; ballet flats; Footwear; Trainers; Bootie; slip on shoes",
    "bag": "belt bag; Cross-body bag; Totes bag; Clutch and Pochettes; top-handle bag; rucksack",
    "hat": "top hat; Hat/beanie; Cap/peaked; Hats, scarves and gloves; fedora",
    "scarf": "Foulard; Scarves & Shawls",
    "belt": "Belts and Ties; o-ring belt",
    "jewellery": "Earring; Jewelry; Rings; ear cuffs",
    "swimwear": "Swimsuit; bathing suit; swimming costume; Bikini top; Swimwear bottom",
    "bra": "sports bra",
    "socks": "Tights; Sock (Pack)",
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, key) for key, names in NAMES_BY_CATEGORY.items() for name in names.split("; ")],
)
def test_name_is_normalized_to_the_category_of_its_head_noun(name, expected):
    assert normalize_category(name) == expected


def test_unknown_name_is_lowercased():
    assert normalize_category(" Silk  Sarees") == "silk sarees"
    assert normalize_category("Lenc\u0327os") == "len\u00e7os"  # as macOS spells a directory name


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("a jacket to go with jeans", {"jacket"}),
        ("jeans to go with a jacket", {"jeans"}),
        ("jeans jacket", {"jacket"}),
        ("a skirt instead of jeans", {"skirt"}),
        ("a skirt or shorts", {"skirt", "shorts"}),
        ("black tights", {"socks", "leggings"}),
        ("sports bra", {"bra", "top"}),
        ("a quilted vest", {"top", "jacket"}),
        ("something for this blazer", set()),
        ("anything but a jacket", set()),
        ("boot cut denim", set()),
        ("the same, in olive", set()),
    ],
)
def test_requested_categories_are_the_readings_of_the_subject(phrase, expected):
    assert find_requested_categories(phrase) == expected


def test_garment_noun_keeps_its_spelling():
    assert find_garment_noun("a white T-Shirt with a print") == "t-shirt"
