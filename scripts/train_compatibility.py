"""Train the compatibility head: `python -m scripts.train_compatibility outfits.csv -o FILE`.

The table has the columns outfit, image and category. An image's file name is its product id, such
as 41083009-08: the first two digits are the season, and the part before the hyphen is the style.
A product may have an image in each of several directories, such as one for each framing. A row
with no outfit trains only the slot classifier.
"""

import itertools
import sys
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import tyro
from torch import Tensor
from torch.nn.functional import cross_entropy

from styleflow.catalog import Catalog
from styleflow.cli.common import OutputPath
from styleflow.data.dataset import load_pairs
from styleflow.data.pair import Pair
from styleflow.data.table_reader import read_rows
from styleflow.images.io import ImageInput, load_image
from styleflow.scoring.compatibility import SLOTS, CompatibilityHead
from styleflow.scoring.siglip import SiglipEncoder
from styleflow.text.slots import are_exclusive, find_slot

_HELD_OUT_SLOTS = ("jacket", "shoes", "bag")


@dataclass
class Settings:
    outfits: tyro.conf.Positional[Path]
    output: OutputPath
    pairs: Path | None = None
    """Tops and bottoms that the outfits exclude, whose split is also scored."""
    split: str = "valid"
    """The held-out products to report: valid or test."""
    steps: int = 800
    batch_size: int = 1024
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    temperature: float = 0.2
    noise: float = 0.6
    """Gaussian noise on the embeddings, in standard deviations."""
    dropout: float = 0.35
    """The dropout rate of the hidden layer."""
    hidden_size: int = 512
    projection_size: int = 128


@dataclass
class Products:
    embeddings: Tensor  # [N, D]
    ids: list[str]
    categories: list[str]
    slots: Tensor  # [N], indices into SLOTS
    groups: Tensor  # [N], equal for products of one category and season
    splits: list[str]
    pairs: Tensor  # [P, 2], products that share an outfit, in both orders


def load_products(table: Path) -> Products:
    categories, outfits = dict[Path, str](), defaultdict[str, list[Path]](list)
    for _, row in read_rows(table, ("outfit", "image", "category")):
        path = table.parent / row["image"]
        categories[path] = row["category"]
        outfits[row["outfit"] or str(path)].append(path)
    embeddings: dict[Path, Tensor] = {}
    for directory in {path.parent for path in categories}:
        catalog = Catalog(directory)
        catalog.refresh()
        embeddings |= catalog.get_embeddings()
    indices = {path: index for index, path in enumerate(categories)}
    slots = {path: find_slot(category) or "accessory" for path, category in categories.items()}
    pairs = {
        (indices[first], indices[second])
        for outfit in outfits.values()
        for first, second in itertools.permutations(outfit, 2)
        if first != second and not are_exclusive(slots[first], slots[second])
    }
    return Products(
        torch.stack([embeddings[path] for path in categories]),
        [path.stem for path in categories],
        list(categories.values()),
        torch.tensor([SLOTS.index(slot) for slot in slots.values()]),
        assign_groups(categories),
        list(map(assign_split, categories)),
        torch.tensor(sorted(pairs)),
    )


def assign_groups(categories: dict[Path, str]) -> Tensor:
    return torch.tensor(
        [zlib.crc32(f"{c}/{path.stem[:2]}".encode()) for path, c in categories.items()]
    )


def assign_split(path: Path) -> str:
    """A tenth of the styles, with all their colourways, is in each held-out split."""
    return {0: "valid", 1: "test"}.get(zlib.crc32(path.stem.split("-")[0].encode()) % 10, "train")


def train_head(products: Products, settings: Settings) -> CompatibilityHead:
    torch.manual_seed(0)
    is_train = torch.tensor([split == "train" for split in products.splits])
    # Tops recur across the splits of `pairs`, whose held-out bottoms are in no outfit.
    is_reported = torch.isin(products.slots, torch.tensor(list(map(SLOTS.index, _HELD_OUT_SLOTS))))
    pairs = products.pairs[(is_train | ~is_reported)[products.pairs].all(dim=1)]
    embeddings = products.embeddings
    std, mean = torch.std_mean(embeddings[is_train], dim=0)
    width = len(mean)
    # The weights are learned for standardized embeddings, and rescaled when they are used.
    hidden = torch.randn(settings.hidden_size, width) / width**0.5
    projection = torch.randn(settings.projection_size, width + settings.hidden_size) / width**0.5
    parameters = [hidden.requires_grad_(), projection.requires_grad_()]
    scales = torch.cat([std, torch.ones(settings.hidden_size)])
    optimizer = torch.optim.AdamW(parameters, weight_decay=settings.weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, settings.learning_rate, settings.steps
    )
    # A product that is in many outfits is sampled less than in proportion to them.
    weights = torch.bincount(pairs[:, 1])[pairs].prod(dim=1) ** -0.5
    ids = torch.tensor([zlib.crc32(product_id.encode()) for product_id in products.ids])
    slot_weights = train_classifier(embeddings[is_train], products.slots[is_train], len(SLOTS))
    for _ in range(settings.steps):
        head = CompatibilityHead(mean, hidden / std, projection / scales, slot_weights)
        queries, targets = pairs[torch.multinomial(weights, settings.batch_size, True)].T
        noise = settings.noise * std * torch.randn(2, settings.batch_size, width)
        first = head.project(embeddings[queries] + noise[0], settings.dropout)
        logits = first @ head.project(embeddings[targets] + noise[1], settings.dropout).T
        is_diagonal = torch.eye(settings.batch_size, dtype=torch.bool)
        is_repeat = (ids[targets, None] == ids[targets]) & ~is_diagonal
        # Negatives from the same season teach style; those from the same slot also teach the rest.
        loss = torch.zeros(())
        for labels in (products.groups[targets], products.slots[targets]):
            masked = logits.masked_fill((labels[:, None] != labels) | is_repeat, -torch.inf)
            loss += cross_entropy(masked / settings.temperature, torch.arange(len(masked)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return CompatibilityHead(mean, hidden / std, projection / scales, slot_weights)


def train_classifier(embeddings: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Return a linear classifier, [class_count, D + 1], with its bias last."""
    std, mean = torch.std_mean(embeddings, dim=0)
    layer, inputs = torch.nn.Linear(len(mean), class_count), (embeddings - mean) / std
    optimizer = torch.optim.AdamW(layer.parameters(), 3e-3, weight_decay=1)
    for _ in range(400):
        rows = torch.randint(len(inputs), (512,))
        optimizer.zero_grad()
        cross_entropy(layer(inputs[rows] + torch.randn(512, len(mean))), labels[rows]).backward()
        optimizer.step()
    weight = layer.weight.detach() / std
    return torch.cat([weight, (layer.bias.detach() - weight @ mean)[:, None]], dim=1)


def compute_auc(scores: Tensor, targets: Tensor, is_negative: Tensor) -> float:
    """The mean share of a query's negatives that score below its target. `scores` is [Q, N]."""
    is_lower = (scores < scores.gather(1, targets[:, None])) & is_negative
    return float((is_lower.sum(dim=1) / is_negative.sum(dim=1)).nanmean())


def report_auc(
    name: str, scores: Tensor, targets: Tensor, groups: Tensor, is_other: Tensor
) -> None:
    overall = compute_auc(scores, targets, is_other)
    within = compute_auc(scores, targets, is_other & (groups[targets, None] == groups))
    print(
        f"{name}: AUC {overall:.3f}, and {within:.3f} within category and season "
        f"({len(targets):,} pairs, {len(groups)} products)"
    )


def report_held_out(head: CompatibilityHead, products: Products, split: str) -> None:
    is_held_out = torch.tensor([name == split for name in products.splits])
    predicted = head.compute_slot_logits(products.embeddings).argmax(dim=1)
    print(f"slot accuracy: {(predicted == products.slots)[is_held_out].float().mean():.3f}")
    is_paired = torch.zeros(len(is_held_out), len(is_held_out), dtype=torch.bool)
    is_paired[*products.pairs.T] = True
    is_clothing = products.slots <= SLOTS.index("dress")
    for slot in _HELD_OUT_SLOTS:
        columns = is_held_out & (products.slots == SLOTS.index(slot)) & is_paired.any(dim=0)
        queries, targets = (is_paired[:, columns] & is_clothing[:, None]).nonzero().T
        scores = head.score(products.embeddings[queries], products.embeddings[columns])
        report_auc(slot, scores, targets, products.groups[columns], ~is_paired[queries][:, columns])


def report_pairs(head: CompatibilityHead, pairs: list[Pair], bottoms: Sequence[ImageInput]) -> None:
    """Rank `bottoms`, one distinct image for each pair, for the pairs' seeds."""
    encoder = SiglipEncoder.get_shared(torch.device("cpu"))
    seeds, targets = (
        torch.cat([encoder.embed_images([load_image(image)]) for image in images])
        for images in ([pair.seed for pair in pairs], bottoms)
    )
    groups = assign_groups({Path(pair.target): pair.category for pair in pairs})
    is_other = ~torch.eye(len(pairs), dtype=torch.bool)
    report_auc("bottom", head.score(seeds, targets), torch.arange(len(pairs)), groups, is_other)


def main(arguments: list[str]) -> None:
    settings = tyro.cli(Settings, args=arguments, description=__doc__)
    products = load_products(settings.outfits)
    pairs = load_pairs([settings.pairs]).get_split(settings.split) if settings.pairs else []
    if leaked_ids := {Path(pair.target).stem for pair in pairs} & set(products.ids):
        sys.exit(f"{settings.outfits} has the held-out target {min(leaked_ids)}. Remove its rows.")
    train_head(products, settings).save(settings.output)
    head = CompatibilityHead.load(settings.output)
    report_held_out(head, products, settings.split)
    if pairs:
        report_pairs(head, pairs, [pair.target for pair in pairs])


if __name__ == "__main__":
    main(sys.argv[1:])
