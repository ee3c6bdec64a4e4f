"""The English nouns that name each garment category. A plural "s" or "es" is matched too."""

# Do not extend: these nouns select a prompt's article, from which saved images regenerate.
CORE_NOUNS = {
    "trousers": "trousers pants slacks chinos cargos palazzos",
    "jeans": "jeans",
    "culottes": "culottes",
    "joggers": "joggers sweatpants",
    "leggings": "leggings jeggings",
    "shorts": "shorts bermudas",
    "briefs": "briefs",
    "skirt": "skirt miniskirt skort",
    "top": "top shirt t-shirt tshirt tee blouse sweater jumper pullover cardigan hoodie "
    "sweatshirt camisole tunic polo turtleneck bodysuit vest",
    "jacket": "jacket blazer coat raincoat overcoat parka anorak waistcoat gilet cape poncho",
    "dress": "dress gown sundress",
    "jumpsuit": "jumpsuit playsuit romper overalls dungarees",
    "suit": "suit tuxedo",
    "swimwear": "swimwear swimsuit bikini",
    "bra": "bra bralette",
    "shoes": "shoe boot sneaker trainer sandal heel loafer pump slipper",
    "socks": "sock tights stocking",
    "bag": "bag handbag backpack tote clutch purse",
    "hat": "hat cap beanie beret",
    "scarf": "scarf scarves shawl necktie",
    "gloves": "glove mitten",
    "belt": "belt",
    "jewellery": "jewellery jewelry necklace earring bracelet watch",
    "glasses": "glasses sunglasses",
}

# A hyphen joins the words of a compound, and also matches a space.
ADDITIONAL_NOUNS = {
    "bottoms": "bottom",
    "trousers": "trouser pant chino capris khakis corduroys flares paper-bag",
    "jeans": "jean denims",
    "culottes": "culotte",
    "joggers": "jogger sweatpant trackpants jogging-bottom tracksuit-bottom track-pant",
    "leggings": "legging jegging treggings sports-tights running-tights yoga-tights",
    "shorts": "sweatshorts boardshorts swimshorts jorts cutoffs hotpants hot-pants dress-short",
    "briefs": "knicker pantie panty underpants underwear underwear-bottom boxers",
    "skirt": "midiskirt maxiskirt kilt",
    "top": "overshirt poloshirt tank tanktop croptop cami hoody henley bustier corset knitwear",
    "jacket": "outerwear trench trenchcoat peacoat bomber puffer shacket windbreaker bodywarmer",
    "dress": "minidress shirtdress frock pinafore kaftan caftan",
    "jumpsuit": "dungaree boilersuit boiler-suit catsuit coveralls",
    "suit": "pantsuit",
    "swimwear": "tankini monokini bathing-suit swim-suit swimming-costume swim-trunks "
    "swimming-trunks bikini-top bikini-bottom bikini-pantie swimwear-top swimwear-bottom",
    "bra": "sports-bra",
    "nightwear": "nightwear sleepwear pyjama pajama nightgown nightdress nightie bathrobe "
    "night-gown dressing-gown",
    "shoes": "footwear bootie espadrille mule clog moccasin brogue stiletto slingback plimsoll "
    "flats wedges slides oxfords ballerinas wellies flip-flop high-tops mary-jane",
    "bag": "citybag bumbag rucksack satchel shopper crossbody fanny-pack",
    "hat": "headwear fedora turban",
    "scarf": "foulard kerchief bandana snood",
    "jewellery": "ring bangle brooch pendant anklet choker ear-cuff",
    "glasses": "eyewear eyeglasses spectacles",
}

# Nouns that also name a second category, by dialect or by shop.
ALTERNATIVE_NOUNS = {
    "leggings": "tights",
    "shorts": "skort briefs",
    "top": "waistcoat shacket bralette sports-bra",
    "jacket": "vest cardigan overshirt",
    "dress": "tunic jumper dressing-gown",
}

# Each also names a detail, so it counts as its value only in a text with no other garment.
FALLBACK_NOUNS = {"crewneck": "top", "button-down": "top", "cords": "trousers"}

# A garment noun before one of these words describes a feature: "boot cut", "cap sleeves".
FEATURE_WORDS = frozenset(
    "cut fit leg length waist waisted sleeve sleeves sleeved neck neckline collar cuff cuffs hem "
    "pocket pockets loop loops stitch stitched stitching stripe stripes button buttons style "
    "styled look like inspired print pattern fabric material detail details handle".split()
)
