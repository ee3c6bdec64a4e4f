"""Feature extraction for four detail levels: batched, against one image at a time."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from evaluation.config import Metric, ScoringConfig
from evaluation.metrics.backbones import Backbones, load_backbones
from evaluation.metrics.features import FeatureCache
from styleflow.errors import StyleFlowError
from styleflow.images.io import load_image
from styleflow.runtime.devices import select_device
from styleflow.text.instructions import DETAIL_LEVELS

from ..config import SpeedConfig
from ..inputs import write_random_image
from ..random_weights import save_alexnet, save_clip, save_inception
from ..timing import Timing, time_interleaved

_PAIR_COUNT = 4
_OutputsByTarget = Mapping[str, Sequence[str]]  # target image path -> generated image paths


def run_suite(config: SpeedConfig, temp_directory: Path) -> Iterator[Timing]:
    scoring_config = ScoringConfig(
        inception_weights=save_inception(temp_directory),
        alexnet_weights=save_alexnet(temp_directory),
        clip_weights=save_clip(temp_directory),
    )
    backbones = load_backbones(get_args(Metric), scoring_config, select_device())
    outputs = {}
    for index in range(_PAIR_COUNT):
        paths = (temp_directory / f"{index}-{name}.jpg" for name in ("target", *DETAIL_LEVELS))
        target, *generated = (write_random_image(path, (224, 224)) for path in paths)
        outputs[target] = generated
    functions = {
        "one image at a time": partial(_extract_unbatched, backbones, outputs),
        "StyleFlow, cold cache": partial(_extract_batched, backbones, outputs, temp_directory),
    }
    case = f"scoring {_PAIR_COUNT} pairs at {len(DETAIL_LEVELS)} levels"
    yield from time_interleaved(case, functions, config.rounds, warmup=())


def _extract_unbatched(backbones: Backbones, outputs: _OutputsByTarget) -> None:
    inception, alexnet = backbones.inception, backbones.alexnet
    clip, siglip = backbones.clip, backbones.siglip
    if not (inception and alexnet and clip and siglip):
        raise StyleFlowError(f"The scoring suite needs every backbone: {backbones.not_computed}")
    for target, paths in outputs.items():
        for path in paths:
            pair = [load_image(path), load_image(target)]
            alexnet.compute_distance(*(alexnet.extract_features([image])[0] for image in pair))
            clip.embed_images(pair[:1])
            clip.embed_texts([path])  # the path serves as a unique instruction
            for image in pair:
                inception.embed_images([image])
                siglip.embed_images([image])


def _extract_batched(backbones: Backbones, outputs: _OutputsByTarget, temp_directory: Path) -> None:
    features = FeatureCache(backbones, cache_directory=Path(tempfile.mkdtemp(dir=temp_directory)))
    features.compute_features(outputs, {})
    features.embed_texts([path for paths in outputs.values() for path in paths])
