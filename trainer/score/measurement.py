"""Measure a score by filling the blank in an outfit with a product that it was not trained on."""

import math
from collections import Counter
from statistics import fmean

import torch
from torch import Tensor

from styleflow.scoring.colour import EMBEDDING
from styleflow.scoring.compatibility import ARE_WEARABLE, CompatibilityHead
from styleflow.scoring.kinds import KINDS, OTHER_KIND

from .dataset import OutfitDataset

MIN_QUESTION_COUNT = 30
_DISTRACTOR_COUNT = 3

Question = tuple[Tensor, Tensor]  # the rows of the context, and of the answer and all distractors


def list_questions(dataset: OutfitDataset) -> list[Question]:
    """A distractor is a held-out product of the answer's category and season, in another style."""
    questions, kinds = [], dataset.kinds
    is_garment = kinds != KINDS.index(OTHER_KIND)
    held_out = (dataset.is_held_out & is_garment).nonzero()[:, 0]
    for outfit in map(torch.tensor, filter(None, dataset.outfits)):
        for answer in outfit[torch.isin(outfit, held_out)]:
            context = outfit[ARE_WEARABLE[kinds[answer], kinds[outfit]] & is_garment[outfit]]
            others = held_out[dataset.groups[held_out] == dataset.groups[answer]]
            others = others[~torch.isin(dataset.styles[others], dataset.styles[outfit])]
            if len(context) and len(others) >= _DISTRACTOR_COUNT:
                questions.append((context, torch.cat([answer[None], others])))
    return questions


def format_report(
    head: CompatibilityHead, dataset: OutfitDataset, questions: list[Question]
) -> str:
    """Average over blanks, and over products, since a few of them fill many blanks."""
    counts = Counter(answers := [int(choices[0]) for _, choices in questions])
    vectors, embeddings, rows = head.project(dataset.features), dataset.features[:, EMBEDDING], []
    for context, choices in questions:
        scores, cosines = (x[context] @ x[choices].T for x in (vectors, embeddings))
        auc = float((scores[:, 1:] < scores[:, :1]).float().mean())
        rows.append((auc, _compute_accuracy(scores.mean(0)), _compute_accuracy(cosines.mean(0))))
    lines = ["mean over   count    AUC  1 of 4  by SigLIP's cosine"]
    for name, power in ("blanks", 0), ("products", -1):
        weights = [counts[answer] ** power for answer in answers]
        auc, accuracy, baseline = (fmean(column, weights) for column in zip(*rows, strict=True))
        lines.append(f"{name:<10}{sum(weights):>7,.0f}{auc:>7.3f}{accuracy:>8.1%}{baseline:>8.1%}")
    return "\n".join(lines)


def _compute_accuracy(scores: Tensor) -> float:
    """The probability that the first score exceeds those of three randomly drawn distractors."""
    lower_count = int((scores[1:] < scores[0]).sum())
    return math.comb(lower_count, _DISTRACTOR_COUNT) / math.comb(len(scores) - 1, _DISTRACTOR_COUNT)
