"""`python -m trainer score`"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional

from styleflow.cli import common as cli
from styleflow.cli.catalog_options import Columns
from styleflow.runtime.devices import select_device
from styleflow.scoring.colour_names import embed_families
from styleflow.scoring.compatibility import OUTPUT_KIND, GarmentScorer
from styleflow.storage.outputs import check_outputs

from .augmentation import measure_shifts
from .dataset import load_dataset
from .measurement import MIN_QUESTION_COUNT, format_report, list_questions
from .training import HeadSettings, train_head


@dataclass
class ScoreTrainingArgs:
    """Train a compatibility score from a shop's outfits. Pass the file as --score."""

    tables: Positional[tuple[Path, ...]]
    """A table with outfit, image and category; or one of products, and one of outfit and id."""
    output: cli.OutputPath
    """The .safetensors file."""
    columns: Columns = ()
    device: cli.Device = None
    overwrite: cli.Overwrite = False
    settings: Annotated[HeadSettings, cli.NO_PREFIX] = field(default_factory=HeadSettings)


def main(arguments: list[str]) -> None:
    args, notes = cli.parse_arguments(ScoreTrainingArgs, "trainer score", arguments), list[str]()
    check_outputs([args.output], OUTPUT_KIND, args.tables, args.overwrite)
    scorer = GarmentScorer(select_device(args.device))  # only embeds; its head is not used
    with cli.show_progress("Indexing") as on_progress:
        dataset = load_dataset(args.tables, args.columns, scorer, notes, on_progress)
    print(*notes, sep="\n", file=sys.stderr)
    questions = list_questions(dataset)
    is_measurable = len(questions) >= MIN_QUESTION_COUNT
    dataset.is_held_out &= is_measurable
    rows = (~dataset.is_held_out).nonzero()[:, 0]
    with cli.show_progress("Perturbing") as on_progress:
        paths = [dataset.images[row] for row in rows]
        shifts = measure_shifts(paths, dataset.features[rows], scorer, on_progress)
    head = train_head(dataset, shifts, embed_families(scorer.encoder), args.settings)
    head.save(args.output)
    if is_measurable:
        print(format_report(head, dataset, questions))
    else:
        print(
            f"Too few outfits to measure the score: {len(dataset.outfits):,} give {len(questions)} "
            f"held-out blanks, and {MIN_QUESTION_COUNT} are needed. It was trained on all of them."
        )
    print(args.output)
