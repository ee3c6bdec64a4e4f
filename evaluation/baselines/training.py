"""The adversarial training loop, and its state as tensors."""

import copy
import itertools
import random
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from styleflow.data.pair import Pair

from .config import BaselineSpec, TrainingSettings
from .inputs import BatchBuilder, Example
from .networks import Discriminator, Generator

_PROMPT_DROPOUT = 0.1


class GanTrainer:
    def __init__(
        self,
        spec: BaselineSpec,
        settings: TrainingSettings,
        builder: BatchBuilder,
        device: torch.device,
    ) -> None:
        self._spec, self._settings, self._builder = spec, settings, builder
        torch.manual_seed(settings.random_seed)
        self.generator = Generator(spec, settings.width, builder.text_width)
        self.best_generator = copy.deepcopy(self.generator)
        self.discriminator = Discriminator(spec, settings.width)
        self._networks = torch.nn.ModuleList(
            [self.generator, self.discriminator, self.best_generator]
        )
        self._networks.to(device).to(memory_format=torch.channels_last)
        self._optimizers = [
            torch.optim.Adam(
                network.parameters(),
                settings.learning_rate,
                (0.5, 0.999),
                weight_decay=spec.weight_decay,
            )
            for network in (self.generator, self.discriminator)
        ]
        self.validation_errors: list[float] = []  # one for each completed epoch

    def train_epoch(self, pairs: Sequence[Pair], validation: Sequence[Example]) -> None:
        """An epoch's randomness depends only on its index, so a resumed run repeats it exactly."""
        epoch = len(self.validation_errors) + 1
        rng = random.Random(f"{self._settings.random_seed} {epoch}")
        torch.manual_seed(rng.getrandbits(63))
        examples = [
            (pair, _sample_instruction(pair, rng)) for pair in rng.sample(pairs, len(pairs))
        ]
        self._networks.train()
        batches = list(itertools.batched(examples, self._settings.batch_size, strict=False))
        for batch in tqdm(batches, f"Epoch {epoch}", disable=None, leave=False):
            self._train_step(*self._builder.build_batch(batch))
        outputs = self.generate_images(self.generator, validation)
        error = sum(float((image - target).abs().mean()) for image, target in outputs)
        self.validation_errors.append(error / len(validation))
        if self.validation_errors[-1] == min(self.validation_errors):
            self.best_generator.load_state_dict(self.generator.state_dict())

    @torch.no_grad()
    def generate_images(
        self, generator: Generator, examples: Sequence[Example]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each output with its target. Every call uses the same noise."""
        generator.eval()
        torch.manual_seed(self._settings.random_seed)
        for batch in itertools.batched(examples, self._settings.batch_size, strict=False):
            seeds, text, targets = self._builder.build_batch(batch)
            yield from zip(generator(seeds, text), targets, strict=True)

    def get_state(self) -> dict[str, Tensor]:
        state = {f"networks.{key}": value for key, value in self._networks.state_dict().items()}
        for index, optimizer in enumerate(self._optimizers):
            for parameter_index, values in optimizer.state_dict()["state"].items():
                state |= {f"{index}.{parameter_index}.{k}": value for k, value in values.items()}
        state["validation_errors"] = torch.tensor(self.validation_errors, dtype=torch.float64)
        return {key: value.cpu().contiguous() for key, value in state.items()}

    def load_state(self, state: dict[str, Tensor]) -> None:
        self.validation_errors = state["validation_errors"].tolist()
        self._networks.load_state_dict(_select_prefix(state, "networks."))
        for index, optimizer in enumerate(self._optimizers):
            saved = optimizer.state_dict()
            for key in saved["param_groups"][0]["params"]:
                saved["state"][key] = _select_prefix(state, f"{index}.{key}.")
            optimizer.load_state_dict(saved)

    def _train_step(self, seeds: Tensor, text: Tensor, targets: Tensor) -> None:
        generator_optimizer, discriminator_optimizer = self._optimizers
        outputs = self.generator(seeds, text)

        real_loss = self._compute_adversarial_loss(seeds, targets, label=1)
        fake_loss = self._compute_adversarial_loss(seeds, outputs.detach(), label=0)
        discriminator_optimizer.zero_grad()
        ((real_loss + fake_loss) / 2).backward()
        discriminator_optimizer.step()

        loss = self._spec.pixel_weight * functional.l1_loss(outputs, targets)
        loss += self._spec.adversarial_weight * self._compute_adversarial_loss(seeds, outputs, 1)
        generator_optimizer.zero_grad()
        loss.backward(inputs=list(self.generator.parameters()))
        generator_optimizer.step()

    def _compute_adversarial_loss(self, seeds: Tensor, images: Tensor, label: int) -> Tensor:
        logits = self.discriminator(seeds, images)
        labels = torch.full_like(logits, label)
        if self._spec.adversarial_loss == "least squares":
            return functional.mse_loss(logits.sigmoid(), labels) / 2
        return functional.binary_cross_entropy_with_logits(logits, labels)


def _sample_instruction(pair: Pair, rng: random.Random) -> str:
    instructions = list(pair.get_instructions().values())
    return rng.choice(instructions) if instructions and rng.random() > _PROMPT_DROPOUT else ""


def _select_prefix(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
