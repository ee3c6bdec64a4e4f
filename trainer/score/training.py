"""Fit a compatibility head and its classifier of kinds, from random weights."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from styleflow.errors import StyleFlowError
from styleflow.scoring.colour import COLOUR, EMBEDDING
from styleflow.scoring.compatibility import SLOT_INDICES, CompatibilityHead
from styleflow.scoring.kinds import KINDS

from .dataset import OutfitDataset

_NOISE_COUNT, _PALETTE_SIZE = 16_384, 128


@dataclass
class HeadSettings:
    steps: int = 700
    batch_size: int = 512
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    temperature: float = 0.1
    noise: float = 0.8
    """Gaussian noise on the embeddings, in standard deviations."""
    shift_noise: float = 2.0
    """The scale of the noise that imitates other backdrops and outlines."""
    dropout: float = 0.35
    """The dropout rate of the hidden layer."""
    hidden_size: int = 512
    projection_size: int = 128


def train_head(dataset: OutfitDataset, shifts: Tensor, settings: HeadSettings) -> CompatibilityHead:
    """`shifts` is from `measure_shifts`. The head learns to ignore their directions."""
    torch.manual_seed(0)
    pairs, embeddings = dataset.list_training_pairs(), dataset.features[:, EMBEDDING]
    if not len(pairs):
        raise StyleFlowError("No outfit has two readable pieces that are worn together. Add some.")
    is_train = ~dataset.is_held_out
    colours = dataset.features[is_train, COLOUR]
    palette = colours[torch.randperm(len(colours))[:_PALETTE_SIZE]]
    kind_weights = train_classifier(embeddings[is_train], dataset.kinds[is_train], len(KINDS))
    std, mean = _compute_statistics(embeddings[is_train])
    width, batch_size = len(mean), min(settings.batch_size, len(pairs))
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
    noise_bank = settings.noise * std * torch.randn(_NOISE_COUNT, width)
    mixtures = torch.randn(_NOISE_COUNT, len(shifts)) / len(shifts) ** 0.5
    noise_bank += settings.shift_noise * mixtures @ shifts[:, EMBEDDING]
    for _ in range(settings.steps):
        head = CompatibilityHead(mean, hidden / std, projection / scales, kind_weights, palette)
        queries, targets = pairs[torch.multinomial(weights, batch_size, True)].T
        noise = noise_bank[torch.randint(len(noise_bank), (2, batch_size))]
        first = head.project_style(embeddings[queries] + noise[0], settings.dropout)
        logits = first @ head.project_style(embeddings[targets] + noise[1], settings.dropout).T
        is_repeat = (targets[:, None] == targets).fill_diagonal_(False)
        # Negatives from the same season teach style; those from the same slot also teach the rest.
        loss = torch.zeros(())
        for labels in (dataset.groups[targets], SLOT_INDICES[dataset.kinds[targets]]):
            masked = logits.masked_fill((labels[:, None] != labels) | is_repeat, -torch.inf)
            loss += cross_entropy(masked / settings.temperature, torch.arange(len(masked)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    hidden, projection = hidden.detach() / std, projection.detach() / scales
    return CompatibilityHead(mean, hidden, projection, kind_weights, palette)


def train_classifier(embeddings: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Return a linear classifier, [class_count, D + 1], with its bias last."""
    std, mean = _compute_statistics(embeddings)
    layer, inputs = torch.nn.Linear(len(mean), class_count), (embeddings - mean) / std
    optimizer = torch.optim.AdamW(layer.parameters(), 3e-3, weight_decay=1)
    weights = labels.bincount()[labels] ** -0.5  # so that rare classes are learned
    for _ in range(400):
        rows = torch.multinomial(weights, min(512, len(inputs)), True)
        optimizer.zero_grad()
        cross_entropy(layer(inputs[rows] + torch.randn_like(inputs[rows])), labels[rows]).backward()
        optimizer.step()
    weight = layer.weight.detach() / std
    return torch.cat([weight, (layer.bias.detach() - weight @ mean)[:, None]], dim=1)


def _compute_statistics(embeddings: Tensor) -> tuple[Tensor, Tensor]:
    """The floor keeps the rescaled weights within the range of float16."""
    return embeddings.std(dim=0).clamp(min=1e-3), embeddings.mean(dim=0)
