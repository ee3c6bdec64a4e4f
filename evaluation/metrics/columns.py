"""How each metric is displayed, by its key in results.json."""

from typing import NamedTuple

CUTOFFS = (10, 50)  # the k of MRR@k, Recall@k and nDCG@k


class Column(NamedTuple):
    label: str
    higher_is_better: bool | None
    decimals: int = 3


COLUMNS = {
    "fid": Column("FID", False, 2),
    "kid": Column("KID", False),
    "lpips": Column("LPIPS", False),
    "clip": Column("CLIP-Score", True),
    **{
        f"{name.lower()}@{cutoff}": Column(f"{name}@{cutoff}", True)
        for cutoff in reversed(CUTOFFS)
        for name in ("MRR", "Recall", "nDCG")
    },
    "similarity": Column("Target similarity", True),
    "right_kind": Column("Silhouette accuracy", True),
    "colour_error": Column("Colour error", False, 1),
    "compatibility": Column("Compatibility", True),
    "copying": Column("Training similarity", None),
}
