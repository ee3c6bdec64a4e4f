"""The run directory: its recipe, metadata, metrics log and checkpoints."""

import contextlib
import importlib.metadata
import json
import platform
import re
import shutil
from pathlib import Path

import safetensors.torch
from torch import Tensor

import styleflow
from styleflow.adapter.serialization import save_adapter
from styleflow.adapter.weights import Adapter
from styleflow.data.discovery import SPLIT_FILENAME
from styleflow.data.training_targets import RUN_METADATA_FILENAME
from styleflow.errors import StyleFlowError
from styleflow.storage.files import write_bytes, write_json, write_text
from styleflow.storage.outputs import InputPaths, check_outputs

from .model_card import format_model_card
from .plan import TrainingPlan
from .recipe import ADAPTER_FILENAME, MUTABLE_ON_RESUME, RECIPE_FILENAME, Recipe, load_recipe

_STATE_FILENAME = "state.safetensors"
_FORMAT_VERSION = 1
_READER_VERSION = 1  # increment when the same tables would give other pairs or instructions
_OUTPUT_KIND = "the trainer"
_LOG_ENTRY = re.compile(r'\{"step": (?P<step>\d+)[^{}]*\}\n')
_LIBRARIES = ("torch", "diffusers", "transformers", "peft", "accelerate")


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.adapter_path, self._card_path = path / ADAPTER_FILENAME, path / "MODEL_CARD.md"
        self._split_path, self._report_path = path / SPLIT_FILENAME, path / "data.txt"
        self._recipe_path, self._log_path = path / RECIPE_FILENAME, path / "log.jsonl"
        self._metadata_path = path / RUN_METADATA_FILENAME
        self._checkpoints, self._previews = path / "checkpoints", path / "samples"
        self._temp_checkpoint = self._checkpoints / "partial"

    def check_can_start(self, inputs: InputPaths, overwrite: bool) -> None:
        if self._has_run():
            raise StyleFlowError(
                f"{self.path} already contains a run. Add --resume, or set -o to another directory."
            )
        checkpoints = [*map(self._get_checkpoint_path, self._list_steps()), self._temp_checkpoint]
        if conflict := next(filter(Path.exists, checkpoints), None):
            raise StyleFlowError(
                f"{conflict} belongs to no run, and the trainer would delete it. "
                "Move it, or set -o to another directory."
            )
        paths = [self.adapter_path, self._card_path, self._split_path, self._report_path]
        paths += [self._recipe_path, self._log_path, self._metadata_path]
        paths += self._previews.glob("step-*.png")
        # No file has this kind: without a run's metadata beside it, even an adapter is the user's.
        check_outputs(paths, "a new run", inputs, overwrite)

    def check_can_resume(self, recipe: Recipe, inputs: InputPaths, overwrite: bool) -> None:
        self._read_metadata()
        saved_recipe = load_recipe(self._recipe_path) if self._recipe_path.is_file() else recipe
        changes = [
            f"{name} was {value}, now {getattr(recipe, name)}"
            for name, value in saved_recipe
            if name not in MUTABLE_ON_RESUME and value != getattr(recipe, name)
        ]
        if changes:
            raise StyleFlowError(
                f"{self.path} cannot resume with changed settings ({'; '.join(changes)}). "
                "Revert them, or start a new run with --adapter set to this run's adapter."
            )
        if (step := self.get_last_step()) > recipe.steps:
            raise StyleFlowError(f"--steps must be >= {step} to resume, got {recipe.steps}.")
        if not step and self.adapter_path.exists():
            raise StyleFlowError(
                f"{self._checkpoints} has no checkpoint to resume from. Start a new run in "
                f"another directory, with --adapter {self.adapter_path}."
            )
        check_outputs([self.adapter_path, self._card_path], _OUTPUT_KIND, inputs, overwrite)

    def needs_saved_pairs(self, plan: TrainingPlan) -> bool:
        """Whether an update may have changed the instructions that are built from the tables."""
        metadata = self._read_metadata()
        is_outdated = metadata.get("reader_version") != _READER_VERSION
        return is_outdated and metadata["data"] != plan.compute_fingerprint()

    def check_fingerprint(self, plan: TrainingPlan) -> None:
        if self._read_metadata()["data"] != plan.compute_fingerprint():
            raise StyleFlowError(
                f"{self.path} cannot resume: its initial adapter, training images or instructions "
                "have changed. Restore them, or start a new run with --adapter set to its adapter."
            )

    def write_metadata(self, plan: TrainingPlan) -> None:
        """Record the run before its next step. The data's files are written only before step 1."""
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        versions |= {"python": platform.python_version(), "styleflow": styleflow.__version__}
        new_metadata = {"format_version": _FORMAT_VERSION, "reader_version": _READER_VERSION}
        metadata = self._read_metadata() if self._has_run() else new_metadata
        updates = {"data": plan.compute_fingerprint(), "versions": versions}
        # Written first, because it marks the directory as a run.
        write_json(self._metadata_path, {**metadata, **updates})
        write_text(self._recipe_path, plan.recipe.to_yaml())
        if last_step := self.get_last_step():
            self._truncate_log(last_step)
            return
        write_text(self._report_path, plan.dataset.format_report(max_examples=None) + "\n")
        plan.dataset.save(self._split_path)
        self._log_path.unlink(missing_ok=True)

    def save_final_adapter(self, adapter: Adapter, plan: TrainingPlan) -> None:
        save_adapter(adapter, self.adapter_path, plan.training_targets.to_header(), _OUTPUT_KIND)
        write_text(self._card_path, format_model_card(plan), _OUTPUT_KIND)

    def find_saved_split(self) -> Path | None:
        return self._split_path if self._split_path.is_file() else None

    def get_preview_path(self, step: int) -> Path:
        return self._previews / f"step-{step:07d}.png"

    def log_metrics(self, step: int, metrics: dict[str, float]) -> None:
        # A lost log line must not stop the run. The next checkpoint reports a full disk.
        with contextlib.suppress(OSError), self._log_path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step} | metrics) + "\n")

    def get_last_step(self) -> int:
        return max(self._list_steps(), default=0)

    def get_last_adapter_path(self) -> Path | None:
        step = self.get_last_step()
        return self._get_checkpoint_path(step) / ADAPTER_FILENAME if step else None

    def save_checkpoint(
        self, step: int, adapter: Adapter, state: dict[str, Tensor], plan: TrainingPlan
    ) -> None:
        """Checkpoints are created and deleted by renaming, so a crash leaves none incomplete."""
        temp_path = self._temp_checkpoint
        shutil.rmtree(temp_path, ignore_errors=True)
        save_adapter(adapter, temp_path / ADAPTER_FILENAME, plan.training_targets.to_header())
        write_bytes(temp_path / _STATE_FILENAME, safetensors.torch.save(state))
        temp_path.rename(self._get_checkpoint_path(step))
        for old_step in self._list_steps()[: -plan.recipe.keep_checkpoints]:
            shutil.rmtree(self._get_checkpoint_path(old_step).rename(temp_path), ignore_errors=True)

    def load_state(self, step: int) -> dict[str, Tensor]:
        checkpoint_path = self._get_checkpoint_path(step)
        try:
            return safetensors.torch.load((checkpoint_path / _STATE_FILENAME).read_bytes())
        except (OSError, safetensors.SafetensorError) as error:
            raise StyleFlowError(
                f"{checkpoint_path} is corrupt ({error}). "
                "Delete that directory to resume from the previous checkpoint."
            ) from None

    def _has_run(self) -> bool:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return "format_version" in json.loads(self._metadata_path.read_bytes())
        return False

    def _read_metadata(self) -> dict[str, object]:
        """Raise unless the directory contains a run in this release's format."""
        path = self._metadata_path
        if not path.is_file():
            raise StyleFlowError(
                f"--resume found no run in {self.path}: {path.name} is missing. "
                "Correct -o, or omit --resume to start a new run."
            )
        try:
            metadata = json.loads(path.read_bytes())
            version = metadata["format_version"]
            if version == _FORMAT_VERSION:
                return metadata | {"data": str(metadata["data"])}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StyleFlowError(
                f"{path} is not the metadata of a run ({error!r}). Restore it, or correct -o."
            ) from None
        raise StyleFlowError(
            f"{path} has format_version {version!r}, and this release reads {_FORMAT_VERSION}. "
            "Update StyleFlow."
        )

    def _truncate_log(self, last_step: int) -> None:
        """Drop incomplete entries, and the steps after `last_step`, which will be repeated."""
        if self._log_path.is_file():
            entries = _LOG_ENTRY.finditer(self._log_path.read_text(encoding="utf-8"))
            lines = (entry[0] for entry in entries if int(entry["step"]) <= last_step)
            write_text(self._log_path, "".join(lines))

    def _get_checkpoint_path(self, step: int) -> Path:
        return self._checkpoints / f"step-{step:07d}"

    def _list_steps(self) -> list[int]:
        names = (path.name.removeprefix("step-") for path in self._checkpoints.glob("step-*"))
        return sorted(int(name) for name in names if name.isdigit())
