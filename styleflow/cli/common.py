"""Argument parsing, subcommand dispatch, error reporting and progress bars for all commands."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import tyro
from pydantic import ValidationError
from tqdm import tqdm

from ..batching import ProgressCallback
from ..config.options import SamplingOptions
from ..config.validation import format_validation_error
from ..errors import StyleFlowError, format_omissions
from ..examples import resolve_example_path
from ..runtime.process import defer_imports

if TYPE_CHECKING:
    from ..pipeline import StyleFlow

Args = TypeVar("Args")
MainFunction = Callable[[list[str]], None]
InputPath = Annotated[  # an existing path, or else a packaged example
    Path,
    tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="PATH",
        instance_from_str=lambda words: resolve_example_path(Path(words[0])),
        is_instance=lambda value: isinstance(value, Path),
        str_from_instance=lambda path: [str(path)],
    ),
]
OutputPath = Annotated[Path, tyro.conf.arg(aliases=["-o"])]
Overwrite = Annotated[
    tyro.conf.FlagCreatePairsOff[bool],
    tyro.conf.arg(help="Replace files that StyleFlow did not write. An input is never replaced."),
]
Device = Annotated[
    str | None, tyro.conf.arg(help="cuda, mps or cpu. None selects the first that is available.")
]
BestOf = Annotated[
    int, tyro.conf.arg(help="Generate this many candidates, and keep the most compatible one.")
]
NO_PREFIX = tyro.conf.arg(name="")  # a nested config's flags are --steps, not --options.steps


@dataclass
class ModelArgs:
    model: str = "mini"
    """mini, klein, klein-base, a file trained on Mini, or a FLUX directory, file or Hub id."""
    adapter: Path | None = None
    """The adapter's .safetensors file. Required for FLUX.1."""
    strength: float = 1.0
    """Scale of the adapter's weights."""
    components: str | None = None
    """For a single-file FLUX: the directory or Hub id of its VAE and text encoders.
    For a single-file klein, also klein or klein-base."""
    device: Device = None
    compile: bool = False
    """Apply torch.compile, for long GPU jobs. Each new image or batch size recompiles."""
    score: Path | None = None
    """A compatibility score from `trainer score`. None is the packaged one."""

    def load_pipeline(self) -> "StyleFlow":
        # A large model's start-up is its weights, so it keeps the libraries' own import order.
        with defer_imports() if self.model == "mini" else contextlib.nullcontext():
            from ..pipeline import StyleFlow  # imports PyTorch, which would slow down --help

            return StyleFlow.load(**{k: v for k, v in vars(self).items() if v is not None})


@dataclass(kw_only=True)
class SamplingArgs:
    """The flags of every command that samples images."""

    overwrite: Overwrite = False
    model_args: Annotated[ModelArgs, NO_PREFIX] = field(default_factory=ModelArgs)
    options: Annotated[SamplingOptions, NO_PREFIX] = field(default_factory=SamplingOptions)


def parse_arguments(
    args_class: type[Args], program: str, arguments: list[str], **tyro_kwargs: Any
) -> Args:
    try:
        return tyro.cli(args_class, prog=f"python -m {program}", args=arguments, **tyro_kwargs)
    except ValidationError as error:
        raise StyleFlowError(f"{format_validation_error(error)}. See --help.") from None


def dispatch_subcommand(
    arguments: list[str], subcommands: Mapping[str, str], default: MainFunction
) -> None:
    """Call `main` of the module that `subcommands` maps the first argument to, or `default`."""
    if arguments and arguments[0] in subcommands:
        importlib.import_module(subcommands[arguments[0]]).main(arguments[1:])
    else:
        default(arguments)


@contextlib.contextmanager
def show_progress(label: str) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar, which is displayed only on a terminal."""
    with tqdm(desc=label, disable=None, delay=1, leave=False) as progress_bar:

        def update_progress(completed: int, total: int) -> None:
            progress_bar.total = total
            progress_bar.update(completed - progress_bar.n)

        yield update_progress


def print_omissions(errors: Iterable[str]) -> None:
    for line in format_omissions(errors):
        print(line, file=sys.stderr)


@contextlib.contextmanager
def require_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f'This command needs {error.name}. In the checkout, run: pip install ".[{extra}]"'
        raise StyleFlowError(message) from None


def run_main(main: MainFunction) -> None:
    """Run `main` as the process's entry point, printing a StyleFlowError as one line."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("DIFFUSERS_VERBOSITY", "error")
    for stream in (sys.stdout, sys.stderr):
        # The encoding of a Windows console or pipe may lack characters of a file name.
        stream.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    try:
        main(sys.argv[1:])
    except StyleFlowError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
