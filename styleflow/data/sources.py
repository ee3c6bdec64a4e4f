"""Read the pairs of all tables: of pairs, of outfits, or in the paper's benchmark layout."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import StyleFlowError
from . import columns as schemas
from .outfits import Product, read_outfits
from .pair import Pair, SourceCells
from .pair_builder import PairBuilder
from .selection import (
    DataSelection,
    describe_related_categories,
    format_categories,
    select_categories,
)
from .table_reader import Table

BENCHMARK_SIZES = {"FashionVC": 128, "ExpReduced": 224, "FashionTaobao-TB": 512}  # square side

# A pair with its seed's and its target's category. None: the table does not have that column.
_Candidate = tuple[Pair, str | None, str | None]


@dataclass
class PairReader:
    selection: DataSelection
    keep_cells: bool = False
    notes: list[str] = field(default_factory=list)  # how the tables were interpreted
    # The category cells that the two options select. Empty: the option is not set.
    _seeds: set[str] = field(default_factory=set)
    _targets: set[str] = field(default_factory=set)

    def read_pairs(self, table_paths: Sequence[Path]) -> list[Pair]:
        tables = schemas.open_source_tables(table_paths, self.selection.columns, self.notes)
        outfits = read_outfits(tables, self.notes, self.keep_cells)
        builders = {table: PairBuilder(table, len(table_paths) > 1) for table in tables}
        candidates = {
            table: list(self._read_candidates(table, builders[table]))
            for table in tables
            if table.schema in (schemas.PAIRS, schemas.BENCHMARK, schemas.SAVED_PAIRS)
        }
        product_counts = Counter(
            product.category for lists in outfits.values() for outfit in lists for product in outfit
        )
        has_both_options = self.selection.seed_categories and self.selection.target_categories
        if product_counts and not has_both_options:
            raise StyleFlowError(
                f"{next(iter(outfits)).name} lists outfits, so set --seed-categories and "
                f"--target-categories to some of: {format_categories(product_counts)}."
            )
        if not product_counts and not any(candidates.values()):
            return []
        self._select_categories(tables, candidates, product_counts)
        pairs = []
        for table, builder in builders.items():
            if table in outfits:
                pairs += self._pair_outfits(table, builder, outfits[table])
            elif table in candidates:
                pairs += self._filter_candidates(table, candidates[table])
            if builder.default_split and table.schema is not schemas.BENCHMARK:
                self.notes.append(
                    f"{table.name} is named for the {builder.default_split} split, "
                    "which applies to its rows that have no split."
                )
        if not pairs and (self._seeds or self._targets):
            raise StyleFlowError(
                "No outfit or row has both one of --seed-categories and one of "
                "--target-categories. Select other categories."
            )
        return pairs

    def _read_candidates(self, table: Table, builder: PairBuilder) -> Iterator[_Candidate]:
        is_saved = table.schema is schemas.SAVED_PAIRS  # already cleaned and selected
        for row in table.iterate_rows() if is_saved else schemas.iterate_clean_rows(table):
            pair = builder.create_pair(row.number, row.fields)
            if self.keep_cells:
                unused_cells = {} if is_saved else schemas.get_unused_cells(table, row)
                pair.cells = SourceCells(row.fields, unused_cells)
            categories = (row.fields.get(name) for name in ("seed_category", "category"))
            seed_category, target_category = (text and sys.intern(text) for text in categories)
            yield pair, seed_category, None if is_saved else target_category

    def _pair_outfits(
        self, table: Table, builder: PairBuilder, outfits: list[list[Product]]
    ) -> list[Pair]:
        pairs, unpaired_outfits = [], []
        for outfit in outfits:
            outfit_pairs = [
                self._create_outfit_pair(builder, seed, target)
                for seed, target in itertools.permutations(outfit, 2)
                if self._is_selected(seed.category, target.category)
            ]
            pairs += outfit_pairs
            if not outfit_pairs:
                unpaired_outfits.append(outfit)
        if unpaired_outfits:
            first = unpaired_outfits[0]
            self.notes.append(
                f"Left out: {len(unpaired_outfits):,} of {len(outfits):,} outfits of {table.name} "
                f"lack a selected seed or target (first: row {first[0].row}, which has "
                f"{format_categories(Counter(product.category for product in first))})."
            )
        return pairs

    def _create_outfit_pair(self, builder: PairBuilder, seed: Product, target: Product) -> Pair:
        fields = target.fields | {"seed": seed.fields["image"], "target": target.fields["image"]}
        pair = builder.create_pair(target.row, fields)
        if self.keep_cells:
            pair.cells = SourceCells(fields, target.unused_cells)
        return pair

    def _select_categories(
        self,
        tables: list[Table],
        candidates: dict[Table, list[_Candidate]],
        product_counts: Counter[str],
    ) -> None:
        seed_counts, target_counts = product_counts.copy(), product_counts.copy()
        for rows in candidates.values():
            seed_counts.update(category for _, category, _ in rows if category is not None)
            target_counts.update(category for _, _, category in rows if category is not None)
        options = {
            "--seed-categories": (self.selection.seed_categories, seed_counts, "seed_category"),
            "--target-categories": (self.selection.target_categories, target_counts, "category"),
        }
        selections: list[set[str]] = []
        for option, (names, counts, column) in options.items():
            if names and not counts:
                if all(table.schema is not schemas.SAVED_PAIRS for table in tables):
                    raise StyleFlowError(
                        f'{option} is set, but {tables[0].name} has no column "{column}". '
                        f"Map one with --columns {column}=HEADER, or remove the option."
                    )
                self.notes.append(f"{option} does not apply to the pairs that a run has saved.")
                names = ()
            selections.append(select_categories(names, counts, option))
        self._seeds, self._targets = selections
        selected = self._seeds | self._targets
        for option, (names, counts, _) in options.items():
            unselected = Counter({key: counts[key] for key in counts if key not in selected})
            self.notes += describe_related_categories(names, unselected, option)

    def _filter_candidates(self, table: Table, candidates: list[_Candidate]) -> list[Pair]:
        pairs = [pair for pair, seed, target in candidates if self._is_selected(seed, target)]
        if count := len(candidates) - len(pairs):
            self.notes.append(f"Left out: {count:,} rows of {table.name} in other categories.")
        return pairs

    def _is_selected(self, seed_category: str | None, target_category: str | None) -> bool:
        is_seed = seed_category is None or not self._seeds or seed_category in self._seeds
        is_target = target_category is None or not self._targets or target_category in self._targets
        return is_seed and is_target
