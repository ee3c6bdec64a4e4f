"""Write the SigLIP text embeddings with which a cutout tells a garment from another object."""

import safetensors.torch
import torch

from styleflow.cutout.recognition import LABELS_PATH
from styleflow.models.siglip import SiglipEncoder

LABELS = {
    "garment": "t-shirt, shirt, blouse, sweater, hoodie, vest, camisole, jacket, coat, dress, "
    "jumpsuit, skirt, trousers, jeans, shorts, baby bodysuit, pyjamas, underwear, swimsuit, hat, "
    "cap, scarf, belt, tie, handbag, backpack, wallet, sunglasses, keyring",
    "pair": "shoes, sneakers, boots, sandals, slippers, gloves, socks, bikini",
    "jewellery": "earrings, hoop earrings, ring, bracelet, necklace, chain",
    "other": "floor, tiles, wood, wall, carpet, bedsheet, paper, text, logo, shadow, blank image, "
    "noise, room, furniture, landscape, building, car, plant, flower, food, cat, dog, bird, face, "
    "hand, mug, plate, bottle, candle, book, phone, box, toy, tool, cosmetics, empty hanger",
}


def main() -> None:
    encoder, embeddings = SiglipEncoder(torch.device("cpu")), {}
    for kind, labels in LABELS.items():
        texts = [f"a photo of {label}" for label in labels.split(", ")]
        embeddings[kind] = torch.stack([encoder.embed_text(text) for text in texts]).half()
    safetensors.torch.save_file(embeddings, LABELS_PATH)


if __name__ == "__main__":
    main()
