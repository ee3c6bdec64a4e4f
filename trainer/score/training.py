"""Fit a compatibility head and its classifiers, from random weights."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad
from torch.optim.lr_scheduler import OneCycleLR

from styleflow.errors import StyleFlowError
from styleflow.scoring.colour import COLOUR, EMBEDDING
from styleflow.scoring.colour_names import NO_FAMILY, compute_swatch_logits
from styleflow.scoring.compatibility import SLOT_INDICES, CompatibilityHead, apply_network
from styleflow.scoring.kinds import KINDS

from .dataset import OutfitDataset

_COMPONENT_COUNT, _NETWORK_COUNT, _PALETTE_SIZE = 256, 3, 128
_KIND_PENALTY, _COLOUR_PENALTY, _BIAS_INPUT = 30, 80, 10


@dataclass
class HeadSettings:
    steps: int = 600
    batch_size: int = 384
    learning_rate: float = 6e-3
    weight_decay: float = 1.0
    temperature: float = 0.1
    noise: float = 0.6
    """Gaussian noise on the embeddings, in standard deviations."""
    shift_noise: float = 1.5
    """The scale of the noise that imitates other backdrops, shadows and outlines."""
    dropout: float = 0.3
    """The dropout rate of the hidden layer."""
    hidden_size: int = 192
    """Of each of the three networks whose scores are averaged."""
    projection_size: int = 48


def train_head(
    dataset: OutfitDataset, shifts: Tensor, family_embeddings: Tensor, settings: HeadSettings
) -> CompatibilityHead:
    """`shifts` is from `measure_shifts`, and `family_embeddings` from `embed_families`."""
    torch.manual_seed(0)
    pairs, is_train = dataset.list_training_pairs(), ~dataset.is_held_out
    if not len(pairs):
        raise StyleFlowError("No outfit has two readable pieces that are worn together. Add some.")
    embeddings, colours = dataset.features[is_train, EMBEDDING], dataset.features[is_train, COLOUR]
    mean = embeddings.mean(dim=0)
    std = embeddings.std(dim=0).clamp(min=1e-3)  # so that the weights fit in float16
    standardized = (embeddings - mean) / std
    basis, noise = _fit_basis(standardized, shifts[:, EMBEDDING] / std, settings)
    basis = basis.T / std
    inputs = (dataset.features[:, EMBEDDING] - mean) @ basis.T
    fits = [_fit_network(inputs, noise, pairs, dataset, settings) for _ in range(_NETWORK_COUNT)]
    # Concatenated, the networks form one whose score approximates the ensemble mean.
    hidden, linear, output = zip(*fits, strict=True)
    projection = torch.cat([torch.cat(linear) @ basis, torch.block_diag(*output)], dim=1)

    def fit_classifier(labels: Tensor, priors: Tensor, penalty: float) -> Tensor:
        rows = labels != NO_FAMILY
        weights = _fit_logits(standardized[rows], labels[rows], priors[rows], penalty)
        scaled = weights[:, :-1] / std
        return torch.column_stack([scaled, _BIAS_INPUT * weights[:, -1] - scaled @ mean])

    uniform = torch.zeros(len(embeddings), len(KINDS))
    kind_weights = fit_classifier(dataset.kinds[is_train], uniform, _KIND_PENALTY)
    zero_shot = embeddings @ family_embeddings.T + compute_swatch_logits(colours)
    colour_weights = fit_classifier(dataset.colour_families[is_train], zero_shot, _COLOUR_PENALTY)
    colour_weights[:, :-1] += family_embeddings
    palette = colours[torch.randperm(len(colours))[:_PALETTE_SIZE]]
    return CompatibilityHead(
        mean, torch.cat(hidden) @ basis, projection, kind_weights, colour_weights, palette
    )


def _fit_basis(inputs: Tensor, shifts: Tensor, settings: HeadSettings) -> tuple[Tensor, Tensor]:
    """Return the [D, K] directions with the best signal-to-noise ratio, and their noise level."""
    covariance = settings.shift_noise**2 * shifts.T @ shifts / len(shifts)
    variances, axes = torch.linalg.eigh(covariance)
    whitening = axes / (variances.clamp(min=0) + settings.noise**2 + 1e-4).sqrt()
    variances, axes = torch.linalg.eigh(torch.cov((inputs @ whitening).T))
    scale = (variances[-_COMPONENT_COUNT:] + 1).mean().rsqrt()  # to a mean variance of 1
    return scale * whitening @ axes[:, -_COMPONENT_COUNT:], scale


def _fit_network(
    inputs: Tensor, noise: Tensor, pairs: Tensor, dataset: OutfitDataset, settings: HeadSettings
) -> tuple[Tensor, ...]:
    """Return the hidden layer's weights, and the projections of the inputs and of that layer."""
    width = inputs.shape[1]
    hidden = torch.randn(settings.hidden_size, width) / width**0.5
    projection = torch.randn(settings.projection_size, width + len(hidden)) / width**0.5
    parameters = [hidden.requires_grad_(), projection.requires_grad_()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=settings.weight_decay)
    schedule = OneCycleLR(optimizer, settings.learning_rate, settings.steps)
    # A product that is in many outfits is sampled less than in proportion to them.
    weights = torch.bincount(pairs[:, 1])[pairs].prod(dim=1) ** -0.5
    # The logQ correction: without it, in-batch negatives cancel each product's frequency.
    log_rates = torch.bincount(pairs[:, 1], weights).log()
    for _ in range(settings.steps):
        batch = pairs[torch.multinomial(weights, min(settings.batch_size, len(pairs)), True)]
        noisy, targets = torch.normal(inputs[batch.T.flatten()], noise), batch[:, 1]
        first, second = apply_network(noisy, hidden, projection, settings.dropout).chunk(2)
        logits = first @ second.T / settings.temperature - log_rates[targets]
        is_repeat, loss = (targets[:, None] == targets).fill_diagonal_(False), torch.zeros(())
        # Negatives from the same season teach style; those from the same slot also teach the rest.
        for labels in (dataset.groups[targets], SLOT_INDICES[dataset.kinds[targets]]):
            masked = logits.masked_fill((labels[:, None] != labels) | is_repeat, -torch.inf)
            loss += cross_entropy(masked, torch.arange(len(masked)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return hidden.detach(), *projection.detach().tensor_split([width], dim=1)


def _fit_logits(inputs: Tensor, labels: Tensor, priors: Tensor, penalty: float) -> Tensor:
    """Return the [C, D + 1] linear correction of [N, C] `priors`. It is small if N is."""
    weights = torch.zeros(priors.shape[1], inputs.shape[1] + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")
    inputs = pad(inputs, (0, 1), value=_BIAS_INPUT)

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = cross_entropy(priors + inputs @ weights.T, labels, reduction="sum")
        (loss := loss + penalty * weights.square().sum()).backward()
        return loss

    optimizer.step(compute_loss)
    return weights.detach()
