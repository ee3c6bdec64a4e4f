"""Run `enrich`: load the pairs, describe their targets, and write the table and review page."""

import contextlib
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tqdm import tqdm

from styleflow.data.dataset import PairDataset, load_pairs
from styleflow.data.discovery import find_tables
from styleflow.data.pair import Pair, SourceCells
from styleflow.errors import StyleFlowError
from styleflow.html_pages import render_template
from styleflow.storage.database import Database, has_tables
from styleflow.storage.files import lock_directory, write_text
from styleflow.storage.outputs import check_outputs

from .client import CacheMiss, VlmClient
from .config import EnrichArgs
from .describe import describe_target
from .table import TEXT_COLUMNS, Cells, EnrichedPair, PairsTable, update_table

_SCHEMA = """
CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT, problem TEXT);
CREATE TABLE written (pair TEXT PRIMARY KEY, cells TEXT)
"""
_REVIEW_TEMPLATE = Path(__file__).with_name("review.html")
_MAX_REVIEW_ROWS = 2000
_OUTPUT_KIND = "enrich"


def enrich_pairs(args: EnrichArgs) -> None:
    for flag, value in (("--workers", args.service.workers), ("--limit", args.limit)):
        if value is not None and value < 1:
            raise StyleFlowError(f"{flag} must be >= 1, got {value}.")
    table_path, cache_path = args.output / "pairs.csv", args.output / "answers.sqlite"
    review_path = args.output / "review.html"
    # pairs.csv is meant to be edited, and the cache beside it identifies the edits to keep.
    has_cache = has_tables(cache_path, "answers", "written")
    outputs, resumed = [table_path, cache_path, review_path], [table_path, cache_path]
    inputs = [*args.data, *find_tables(args.data)]
    check_outputs(outputs, _OUTPUT_KIND, inputs, args.overwrite, resumed if has_cache else ())
    with lock_directory(args.output), contextlib.ExitStack() as stack:
        table = PairsTable()
        if has_cache and table_path.exists():
            table.load(table_path)
        dataset = load_pairs(args.data, args.selection, keep_cells=True)
        print(dataset.format_report())
        if not has_cache:
            cache_path.unlink(missing_ok=True)  # a foreign file gets here only with --overwrite
            table_path.unlink(missing_ok=True)
        cache = stack.enter_context(contextlib.closing(Database(cache_path, _SCHEMA, 1)))
        pairs = _select_pairs(dataset, args)
        if args.vlm:
            _describe_targets(VlmClient(args.service, cache), pairs)
        rows = update_table(table, table_path, pairs, cache)
        review = {pair.target: cells for pair, cells in rows}
        flagged_first = sorted(review.items(), key=lambda item: not item[1]["doubt"])
        page = render_template(_REVIEW_TEMPLATE, rows=flagged_first, limit=_MAX_REVIEW_ROWS)
        write_text(review_path, page, _OUTPUT_KIND)
    _print_summary(pairs, review, args.output)


def _select_pairs(dataset: PairDataset, args: EnrichArgs) -> list[EnrichedPair]:
    pairs = dataset.get_split(args.split) if args.split else dataset.pairs
    digests = list(dict.fromkeys(dataset.get_digest(pair.target) for pair in pairs))
    selected_digests = set(digests[: args.limit])
    return [
        _read_source_cells(pair, digest, args.vlm)
        for pair in pairs
        if (digest := dataset.get_digest(pair.target)) in selected_digests
    ]


def _read_source_cells(pair: Pair, digest: str, uses_vlm: bool) -> EnrichedPair:
    """`load_pairs` has already built the instructions that the attribute columns allow."""
    source = pair.cells or SourceCells({}, {})
    cells = {name: source.fields.get(name, "") for name in TEXT_COLUMNS}
    cells |= {"high": pair.high, "medium": pair.medium, "low": pair.low}
    extra_cells = dict(source.unused)
    # The model writes `high`, which takes precedence over `instruction`.
    for name in ("template", "seed_category", "name", *(["instruction"] if uses_vlm else [])):
        if text := source.fields.get(name):
            extra_cells[name] = text
    review_reason = "" if pair.medium else "its row has no category, or no colour or fit"
    return EnrichedPair(pair, digest, cells, extra_cells, cells | {"doubt": review_reason})


def _print_summary(pairs: list[EnrichedPair], review: dict[str, Cells], directory: Path) -> None:
    described_digests = {
        enriched.target_digest
        for enriched in pairs
        if any(map(enriched.generated_cells.get, ("high", "medium", "low")))
    }
    if not described_digests:
        reason = pairs[0].generated_cells["doubt"] if pairs else "--split selects no pair"
        raise StyleFlowError(
            f"No target got instructions ({reason}). Check the table and the server."
        )
    target_count = len({enriched.target_digest for enriched in pairs})
    print(
        f"{len(described_digests):,} of {target_count:,} targets have instructions, and "
        f"{sum(bool(cells['doubt']) for cells in review.values()):,} are flagged for review. "
        f"Review {directory / 'review.html'}, correct {directory / 'pairs.csv'}, "
        "and train on that table."
    )


def _describe_targets(client: VlmClient, pairs: list[EnrichedPair]) -> None:
    paths = {enriched.target_digest: enriched.pair.target for enriched in pairs}
    descriptions = {}
    for digest, path in paths.items():
        with contextlib.suppress(CacheMiss):
            descriptions[digest] = describe_target(client, path, digest)
    missing = [digest for digest in paths if digest not in descriptions]
    print(f"{len(descriptions):,} targets are cached.", end=" ")
    print(f"Sending {len(missing):,} images to {client.hostname}.")
    client.allow_requests = True
    pool = ThreadPoolExecutor(client.service.workers)
    try:
        digests = {pool.submit(describe_target, client, paths[d], d): d for d in missing}
        with tqdm(as_completed(digests), "Describing", len(digests), disable=None) as bar:
            for future in bar:
                descriptions[digests[future]] = future.result()
                bar.set_postfix(tokens=f"{client.token_count:,}", refresh=False)
    finally:  # in-flight requests are already billed, so wait until their responses are cached
        client.allow_requests = False
        pool.shutdown(cancel_futures=True)
    print(f"Used {client.token_count:,} tokens.")
    for enriched in pairs:
        enriched.generated_cells = descriptions[enriched.target_digest]
