"""The command-line arguments of `python -m trainer enrich`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional

from styleflow.cli.common import NO_PREFIX, OutputPath, Overwrite
from styleflow.data.selection import DataSelection

DEFAULT_MODEL = "gpt-6.1-sol"


@dataclass
class ServiceArgs:
    model: str = DEFAULT_MODEL
    """The vision-language model; on Azure, the name of its deployment."""
    base_url: str | None = None
    """Any OpenAI-compatible server. Its API key, if any, is read from STYLEFLOW_API_KEY."""
    azure_endpoint: str | None = None
    """An Azure OpenAI resource. Its API key is read from AZURE_OPENAI_API_KEY."""
    azure_version: str | None = None
    """A dated api-version of Azure. None uses its v1 API, which needs no version."""
    plain: bool = False
    """Request one attribute at a time, for small models and servers without structured outputs."""
    workers: int = 8
    """Number of concurrent requests."""
    retries: int = 4
    """Retries per request after a rate limit, server error or timeout."""
    timeout: float = 300
    """Request timeout in seconds."""


@dataclass
class EnrichArgs:
    """Write high, medium and low instructions for each target to OUT/pairs.csv.

    Without --base-url or --azure-endpoint, requests go to OpenAI with the key in OPENAI_API_KEY.
    """

    data: Positional[tuple[Path, ...]]
    """Tables of pairs or outfits, or directories in the benchmark layout."""
    output: OutputPath
    """The directory for pairs.csv, review.html and the cached responses."""
    overwrite: Overwrite = False
    vlm: bool = True
    """--no-vlm sends no requests, and builds instructions from the table's attribute columns."""
    split: Literal["train", "valid", "test"] | None = None
    """Process only this split."""
    limit: int | None = None
    """Process only the first LIMIT targets."""
    selection: Annotated[DataSelection, NO_PREFIX] = DataSelection()
    service: Annotated[ServiceArgs, NO_PREFIX] = field(default_factory=ServiceArgs)
