"""Every setting of a run. The defaults are the `default` recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from styleflow.config import adapter as config
from styleflow.config.sizes import MAX_SIDE, MIN_SIDE
from styleflow.config.validation import format_validation_error
from styleflow.data.selection import DataSelection
from styleflow.errors import StyleFlowError

RECIPE_DIRECTORY = Path(__file__).parent / "recipes"
RECIPE_FILENAME, ADAPTER_FILENAME = "recipe.yaml", "styleflow.safetensors"  # in a run directory
Probability = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]

# These do not affect the steps already trained, so a resumed run may change them.
MUTABLE_ON_RESUME = frozenset(
    "steps micro_batch checkpointing compile cache save_every keep_checkpoints validate_every "
    "preview_every tracker sample_steps sample_shift cfg".split()
)
# A run of release 0.1.0 saved these keys. They are accepted only if they are disabled.
_REMOVED_SETTINGS = ("tonal_pairs", "seeds_as_targets")


class Recipe(DataSelection):
    model: str = "black-forest-labs/FLUX.1-dev"
    """mini, a file trained on Mini, FLUX (directory, file or hub id), or new (untrained base)."""
    components: str | None = None
    """For a single-file FLUX: the directory or hub id with its VAE and text encoders."""
    adapter: str | None = None
    """An adapter to initialize from. Mini defaults to its packaged adapter."""
    train: Literal["adapter", "base", "full"] = "adapter"
    """adapter: a LoRA and the seed columns. base: every weight of a small base, with no seed.
    full: every weight of a small base, and the seed columns."""
    new_base: config.MiniConfig = config.MiniConfig()
    """The architecture of the base, with --model new."""
    rank: PositiveInt = 16
    """The LoRA rank. LoRA alpha equals the rank."""
    distill_calls: Annotated[int, Field(ge=0, le=4)] = 0
    """Distill the initial adapter, with its guidance, into this many model calls. 0 trains."""
    distill_shift: PositiveFloat = 1.5
    """The timestep shift of the distilled schedule."""

    resolution: Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)] = 512
    """Each aspect-ratio bucket has an area of about resolution x resolution pixels."""
    aspects: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.75, 1.0, 1.33)
    """Aspect ratio (width / height) of each bucket. A target is padded to the nearest bucket."""
    benchmark_sizes: bool = True
    """Train the paper's three benchmarks at their own sizes, not in the buckets."""
    backdrop: tuple[config.Uint8, config.Uint8, config.Uint8] | None = None
    """The RGB colour of padding. None uses the median of the targets' backdrops."""

    text_length: Annotated[int, Field(ge=8, le=512)] | None = None
    """Padded sequence length of the text encoder. None uses the model's: 512 for FLUX."""
    lowercase: bool | None = None
    """Convert instructions to lower case. None uses the model's setting: False for FLUX."""
    fold: bool = True
    """Merge the text encoder's padding tokens into a few weighted tokens."""
    folding: config.Folding = config.Folding()
    """The token counts after folding."""
    level_weights: tuple[Weight, Weight, Weight, Weight] = (1.0, 1.0, 1.0, 1.0)
    """Sampling weights of the high, medium, low and template instructions."""
    prompt_dropout: Probability = 0.1
    """Probability of replacing a sample's instruction with the empty string."""
    word_dropout: Probability = 0.0
    """Probability of masking each instruction token, to reduce memorization."""
    text_noise: Weight = 0.0
    """Mean scale of Gaussian noise on the text embeddings, in per-channel standard deviations."""

    seed_dropout: Probability = 0.05
    """Probability of zeroing a sample's seed latents. Seed guidance needs a value above 0."""
    seed_views: PositiveInt = 1
    """Number of cached views of each seed image."""
    seed_augmentation: Probability = 0.0
    """Probability that a view is augmented: mirrored, scaled and pasted on another backdrop."""
    mirror_targets: bool = False
    """Flip targets horizontally with probability 0.5. This also flips any lettering."""
    grid_jitter: Probability = 0.0
    """Probability, per step and axis, of shifting the patch grid by one latent cell."""
    balance_targets: bool = False
    """Sample every target equally often, however many pairs it is in."""
    pairs_per_target: PositiveInt | None = None
    """Train on at most this many of a target's pairs, so that there are fewer seeds to encode."""
    batch_by_size: bool = True
    """Fill each batch from one bucket."""
    backdrop_tokens: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Keep probability of image tokens that are backdrop in nearly every target. 1 drops none."""

    steps: PositiveInt = 10_000
    """Number of optimizer steps."""
    batch_size: PositiveInt = 8
    """Samples per optimizer step, summed over all processes."""
    micro_batch: PositiveInt = 8
    """Maximum samples per forward pass. Lower it to save memory. A CPU may use fewer."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """muon applies Muon to the blocks' weight matrices, and AdamW to the other parameters."""
    learning_rate: PositiveFloat = 2e-4
    """AdamW's peak learning rate. Muon uses twice this value."""
    betas: tuple[Probability, Probability] = (0.9, 0.999)
    """AdamW's decay rates for the first and second moments."""
    weight_decay: Weight = 0.01
    """Decoupled weight decay, as in AdamW."""
    max_grad_norm: PositiveFloat = 1.0
    """Gradients are clipped to this norm."""
    warmup_steps: NonNegativeInt = 100
    """Steps of linear learning-rate warmup, limited to half of the run."""
    decay: Literal["cosine", "late", "none"] = "cosine"
    """Learning-rate decay. late is linear over the last 40% of steps; use none with ema."""
    ema: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Decay of the exported exponential moving average of the weights. 0 disables it."""
    times: Literal["uniform", "logit_normal"] = "uniform"
    """The distribution of training timesteps."""
    time_shift: PositiveFloat = 1.0
    """Timestep shift. Values above 1 sample high noise levels more often."""
    perceptual_weight: Weight = 0.0
    """Weight of the latent perceptual loss, which sharpens a small model's images."""
    root_loss: bool = False
    """Take the square root of each sample's loss terms, to down-weight complex prints."""
    guidance: float = 3.5
    """FLUX's embedded guidance, in training and as the adapter's default."""
    random_seed: NonNegativeInt = 0
    """Seeds the weight initialization, the data order and the noise."""

    precision: Literal["auto", "bf16", "fp32", "mixed"] = "auto"
    """The frozen base's dtype; trainable weights are always fp32. auto is bf16 for FLUX, except on
    a CPU with slow bf16. mixed keeps fp32 weights, and autocasts to bf16 where that is faster."""
    quantize: Literal["no", "int8", "nf4"] = "no"
    """Quantize a frozen FLUX. nf4 needs bitsandbytes."""
    checkpointing: Literal["auto", "always", "never"] = "auto"
    """Gradient checkpointing. auto enables it only if the activations would not fit in memory."""
    compile: bool = False
    """torch.compile each block. Needs a C++ compiler, and adds minutes to start-up."""
    cache: str | None = None
    """Directory for latents and embeddings. None uses STYLEFLOW_CACHE, or ~/.cache/styleflow."""
    cache_text: bool = True
    """Encode instructions once. Otherwise the text encoders stay loaded and run at every step."""

    save_every: PositiveInt = 500
    """Steps between checkpoints."""
    keep_checkpoints: PositiveInt = 3
    """Number of most recent checkpoints to keep."""
    validate_every: NonNegativeInt = 500
    """Steps between validation passes. 0 disables validation."""
    preview_every: NonNegativeInt = 1000
    """Steps between preview grids. 0 disables previews."""
    tracker: Literal["none", "tensorboard", "wandb"] = "none"
    """An experiment tracker to log to, in addition to log.jsonl."""

    sample_steps: PositiveInt | None = None
    """The adapter's default sampling steps. None uses the model's: 20 for FLUX."""
    sample_shift: PositiveFloat | None = None
    """The adapter's default timestep shift. None uses the model's: size-dependent for FLUX."""
    cfg: float | None = None
    """The adapter's default classifier-free guidance. None uses the model's: 1 for FLUX."""

    @property
    def bucket_sizes(self) -> list[tuple[int, int]]:
        multiple = config.SIZE_MULTIPLE
        sizes = [(self.resolution * a**0.5, self.resolution * a**-0.5) for a in self.aspects]
        counts = [(max(1, round(w / multiple)), max(1, round(h / multiple))) for w, h in sizes]
        return [(columns * multiple, rows * multiple) for columns, rows in counts]

    def with_sizes(self, sizes: Sequence[tuple[int, int]]) -> "Recipe":
        """Return a copy with buckets at `sizes`. A small base works only at its trained sizes."""
        resolution = round(max(width * height for width, height in sizes) ** 0.5)
        aspects = tuple(width / height for width, height in sizes)
        return self.model_copy(update={"resolution": resolution, "aspects": aspects})

    def to_yaml(self) -> str:
        fields = self.model_dump(mode="json")
        return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, default_flow_style=None)


def load_recipe(name: str | Path, ignore_removed_settings: bool = False) -> Recipe:
    """Load a built-in recipe by name, or a YAML file. `extends` inherits from a built-in one."""
    built_in = {path.stem: path for path in RECIPE_DIRECTORY.glob("*.yaml")}
    path = built_in.get(str(name).lower(), Path(name))
    names = ", ".join(sorted(built_in))
    if not path.is_file():
        raise StyleFlowError(f"--recipe {name} is neither a file nor one of: {names}.")
    try:
        fields = yaml.safe_load(path.read_bytes()) or {}
        if isinstance(fields, dict) and "extends" in fields:
            if (parent := str(fields.pop("extends"))) not in built_in:
                raise StyleFlowError(f"{path}: extends must be one of {names}; got {parent}.")
            fields = load_recipe(parent).model_dump(exclude_unset=True) | fields
        if isinstance(fields, dict):
            fields.pop("seed_instruction", None)  # it had an effect only with seeds_as_targets
            for key in _REMOVED_SETTINGS:
                if ignore_removed_settings or not fields.get(key):
                    fields.pop(key, None)
        return Recipe.model_validate(fields)
    except yaml.YAMLError as error:
        raise StyleFlowError(f"{path} is not valid YAML. Correct it: {error}") from None
    except ValidationError as error:
        reason = format_validation_error(error)
        raise StyleFlowError(f"{path}: {reason}. See `python -m trainer --help`.") from None
