"""The English nouns that name each garment category. A plural "s" or "es" is matched too."""

# Do not extend: these nouns select a prompt's article, and stored runs hash their prompts.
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
    "bag": "citybag rucksack satchel shopper crossbody fanny-pack",
    "hat": "headwear fedora turban",
    "scarf": "foulard kerchief bandana snood",
    "jewellery": "ring bangle brooch pendant anklet choker ear-cuff",
    "glasses": "eyewear eyeglasses spectacles",
}

# Nouns that also name a second category, by dialect or by shop.
ALTERNATIVE_CATEGORIES = {
    "tights": "leggings",
    "vest": "jacket",
    "waistcoat": "top",
    "cardigan": "jacket",
    "overshirt": "jacket",
    "shacket": "top",
    "tunic": "dress",
    "jumper": "dress",
    "skort": "shorts",
    "briefs": "shorts",
    "bralette": "top",
    "sports-bra": "top",
    "dressing-gown": "dress",
}

# A garment noun before one of these words describes a feature: "boot cut", "cap sleeves".
FEATURE_WORDS = frozenset(
    "cut fit leg length waist waisted sleeve sleeves sleeved neck neckline collar cuff cuffs hem "
    "pocket pockets loop loops stitch stitched stitching stripe stripes button buttons style "
    "styled look like inspired print pattern fabric material detail details handle".split()
)

# French, German, Spanish, Italian, Portuguese and Dutch words that no English caption contains.
FOREIGN_WORDS = frozenset(
    "un une des du pour avec quelque noire noirs noires blanche bleu bleue vert verte jupe "
    "pantalon veste manteau chaussures bottes chemisier ein eine einen für mit etwas schwarz "
    "schwarze schwarzer weiß weiße blau blaue blauer rote roter kleid jacke schuhe tasche una "
    "unos unas algo negro negra negros blanca azul azules rojo roja falda vestido pantalones "
    "pantalón vaqueros chaqueta zapatos bolso qualcosa nera bianca rossa pantaloni giacca "
    "scarpe borsa uma saia calça preta een zwarte blauwe broek jurk".split()
)

# Words for cuts, fabrics and prints that a general dictionary may lack.
TEXTILE_WORDS = frozenset(
    "denim corduroy cargo mink linen satin suede tweed velvet chiffon twill poplin lace crochet "
    "knit knitted ribbed quilted pleat pleats pleated ruched ruffle ruffled flared tapered cropped "
    "oversized baggy skinny flowy boxy midi maxi mini sleeveless striped stripes plaid checked "
    "gingham floral florals leopard paisley polka sequin sequins boho dressy sporty preppy".split()
)
