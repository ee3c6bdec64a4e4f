"""Resolve a pretrained model's files, downloading only those that are not cached."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import huggingface_hub
from huggingface_hub import constants, errors
from tokenizers import Tokenizer

from ..errors import StyleFlowError

if TYPE_CHECKING:
    from transformers import PreTrainedModel

VAE_FILES = ("config.json", "diffusion_pytorch_model.safetensors")
_NON_COMMERCIAL_MODEL = re.compile(r"FLUX.*-(dev|9B)\b", re.IGNORECASE)
T5_FILES = ("config.json", "model.safetensors", "tokenizer.json")


def fetch_files(model: str, *files: str) -> Path:
    """Return the local directory that contains `files` of `model`, a directory or a hub id."""
    paths = [_fetch_file(model, file) for file in files]
    return paths[0].parents[files[0].count("/")]


def fetch_json(model: str, file: str) -> dict:
    return dict(json.loads(_fetch_file(model, file).read_bytes()))


def load_tokenizer(model: str, file: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(_fetch_file(model, file)))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def fetch_component(model: str, subfolder: str) -> Path:
    """Return the local directory of one component, with all its shards. Works offline."""
    if Path(model).is_dir():
        return Path(model) / subfolder
    patterns = [f"{subfolder}/*.{suffix}" for suffix in ("json", "txt", "safetensors")]
    with _explain_download_errors(model, subfolder):
        revision = _find_cached_revision(model)
        snapshot = huggingface_hub.snapshot_download(
            model, revision=revision, allow_patterns=patterns
        )
    return Path(snapshot) / subfolder


def load_component(
    model_class: "type[PreTrainedModel]", model: str, subfolder: str, **kwargs: object
) -> "PreTrainedModel":
    """`model_class` is from diffusers or transformers."""
    directory = fetch_component(model, subfolder)
    try:
        return model_class.from_pretrained(directory, use_safetensors=True, **kwargs)
    except (OSError, ValueError) as error:
        raise StyleFlowError(
            f"{model}: cannot load {subfolder} ({error}). "
            "Download the model again, with its .safetensors weights."
        ) from None


def load_submodel(
    model_class: "type[PreTrainedModel]", directory: Path, **kwargs: object
) -> "PreTrainedModel":
    """Load part of a checkpoint, such as T5's encoder, without warnings about unused weights."""
    from transformers.utils import logging

    verbosity, progress_enabled = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, loading_info = model_class.from_pretrained(
            directory, use_safetensors=True, output_loading_info=True, **kwargs
        )
    finally:
        logging.set_verbosity(verbosity)
        if progress_enabled:
            logging.enable_progress_bar()
    if loading_info["missing_keys"]:
        raise StyleFlowError(f"{directory} lacks {model_class.__name__} weights. Check the name.")
    return model


def _fetch_file(model: str, file: str) -> Path:
    if Path(model).is_dir():
        if not (Path(model) / file).is_file():
            raise StyleFlowError(f"{model} has no {file}. Pass the model's complete directory.")
        return Path(model) / file
    with _explain_download_errors(model, file):
        cached = huggingface_hub.try_to_load_from_cache(model, file)
        if isinstance(cached, str):
            return Path(cached)
        revision = _find_cached_revision(model)
        return Path(huggingface_hub.hf_hub_download(model, file, revision=revision))


def _find_cached_revision(model: str) -> str | None:
    """Downloading from "main" would move it to a new snapshot, which lacks the cached files."""
    repository = f"models--{model.replace('/', '--')}"
    with contextlib.suppress(OSError):
        return Path(constants.HF_HUB_CACHE, repository, "refs", "main").read_text("ascii").strip()
    return None


@contextlib.contextmanager
def _explain_download_errors(model: str, file: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise StyleFlowError(f"{model}: no such file or directory. Check the path.") from None
    except Exception as error:  # the HTTP and Xet clients' errors have no common base class
        raise StyleFlowError(_format_download_error(model, file, error)) from None


def _format_download_error(model: str, file: str, error: Exception) -> str:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    status_code = getattr(response, "status_code", None)
    if isinstance(error, errors.GatedRepoError) or status_code == 403:
        is_non_commercial = _NON_COMMERCIAL_MODEL.search(model)
        terms = ", and under the FLUX Non-Commercial License" if is_non_commercial else ""
        return (
            f"{model} is gated{terms}. Accept its licence at https://huggingface.co/{model}, "
            "then run `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            f"{model} is neither a local path nor a model on the hub. "
            "Check the name; for a private model, run `hf auth login`."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{model}'s cached commit is no longer on the hub. Run: hf download {model}"
    if status_code == 404:
        return f"{model} has no {file}. Use a model in the diffusers or transformers layout."
    return (
        f"{model} could not be downloaded ({type(error).__name__}). Check the network "
        "connection, any proxy and the free disk space, and that HF_HUB_OFFLINE is not set."
    )
