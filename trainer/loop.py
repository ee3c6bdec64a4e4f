"""The training loop: optimizer steps, with periodic checkpoints, validation and previews."""

import contextlib
import itertools
import math
import operator
import time
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor
from tqdm import tqdm

from styleflow.adapter.weights import Adapter
from styleflow.errors import StyleFlowError

from .checkpointing import RunDirectory
from .data.cache import open_cache
from .data.collate import Batch, Collator
from .data.sampler import BatchSampler, Sample, get_validation_samples
from .distributed import create_accelerator
from .losses.distillation import DistillationObjective
from .losses.flow_matching import FlowMatchingObjective
from .losses.perceptual import load_perceptual_loss
from .model import TrainableModel, get_trainable_parameters
from .optimization import TrainingState, create_optimizer
from .plan import TrainingPlan
from .previews import save_preview
from .process_state import catch_stop_signals

# `compute_loss(model, batch)` returns the unreduced loss of each sample, [B].
Objective = FlowMatchingObjective | DistillationObjective
MicroBatches = list[tuple[Batch, float]]  # each with its loss weight


class TrainingLoop:
    def __init__(self, plan: TrainingPlan, run_directory: RunDirectory) -> None:
        """Fill the encoding cache and load the model. Call it inside `isolate_process_state`."""
        self.plan, self.run_directory, recipe = plan, run_directory, plan.recipe
        self.accelerator = accelerator = create_accelerator(plan, run_directory.path)
        cache = open_cache(plan, fallback_directory=run_directory.path / "cache")
        cache.encode_missing(accelerator)
        self.sampler, self.collator = BatchSampler(plan), Collator(plan, cache)
        self._prefetch_pool = ThreadPoolExecutor(1, "prefetch")
        self._prefetched: dict[int, Future[MicroBatches]] = {}  # by step index

        device, perceptual = accelerator.device, None
        if recipe.perceptual_weight:
            perceptual = load_perceptual_loss(plan, cache, accelerator)
        self.model = TrainableModel(plan, device, cache)
        transformer = self.model.transformer.train()
        optimizer = create_optimizer(get_trainable_parameters(transformer), recipe, plan.uses_bf16)
        # The wrapper applies autocast, and DDP or FSDP.
        self.prepared_model, optimizer = accelerator.prepare(transformer, optimizer)
        # FSDP replaces the parameters, so they are collected again after prepare().
        self.state = TrainingState(get_trainable_parameters(transformer), optimizer, recipe)

        self.objective: Objective = FlowMatchingObjective(
            plan, device, recipe.root_loss, recipe.perceptual_weight, perceptual
        )
        # Plain MSE, so that runs with different loss settings are comparable.
        self.validation_objective: Objective = FlowMatchingObjective(plan, device)
        if recipe.distill_calls:
            self.objective = DistillationObjective(plan, transformer, cache, device)
            self.validation_objective = self.objective

    def run(self) -> Adapter | None:
        """Return the trained adapter, or None if a signal stopped the run early."""
        recipe, accelerator = self.plan.recipe, self.accelerator
        if last_step := self.run_directory.get_last_step():
            self.state.load_state_dict(self.run_directory.load_state(last_step), last_step)
            accelerator.print(f"Resuming after step {last_step:,}.")
        steps, is_main = range(last_step + 1, recipe.steps + 1), accelerator.is_main_process
        bar = tqdm(steps, "Training", recipe.steps, initial=last_step, disable=not is_main)
        bar.mininterval = 1  # seconds between redraws
        with bar, catch_stop_signals() as stop_event:
            for step in bar:
                metrics = self.train_step(step - 1)
                should_stop = self._all_reduce(torch.tensor(float(stop_event.is_set()))) > 0
                if should_stop or self._is_due(step, recipe.save_every):
                    self._save_checkpoint(step)
                if self.plan.validation_pairs and not should_stop:
                    metrics |= self._evaluate(step)
                if is_main:
                    self.run_directory.log_metrics(step, metrics)
                accelerator.log(metrics, step)
                bar.set_postfix(loss=f"{metrics['loss']:.4f}", refresh=False)
                if should_stop and step < recipe.steps:
                    return None
        return self.model.export_adapter(self.state.gather_export_weights())

    def train_step(self, step_index: int) -> dict[str, float]:
        """Run the optimizer step with the 0-based `step_index`, and return its metrics."""
        start_time = time.perf_counter()
        loss = self.accumulate_gradients(step_index)
        grad_norm = self.state.clip_gradients(self.plan.recipe.max_grad_norm)
        if not math.isfinite(loss + grad_norm):
            raise StyleFlowError(
                f"The loss or gradient is non-finite at step {step_index + 1}. "
                f"The checkpoints in {self.run_directory.path} are kept. "
                "Start a new run with a lower --learning-rate."
            )
        learning_rate = float(self.state.scheduler.get_last_lr()[0])
        metrics = {"loss": loss, "learning_rate": learning_rate, "grad_norm": grad_norm}
        self.state.apply_gradients(step_index)
        if self.accelerator.device.type == "cuda":
            metrics["peak_gpu_bytes"] = torch.cuda.max_memory_allocated()
        return metrics | {"seconds": time.perf_counter() - start_time}

    def accumulate_gradients(self, step_index: int) -> float:
        """Backpropagate the step's micro-batches, and return the mean loss over all processes."""
        accelerator = self.accelerator
        total_loss = torch.zeros((), device=accelerator.device)
        micro_batches = self._get_micro_batches(step_index)
        for index, (batch, loss_weight) in enumerate(micro_batches):
            is_last = index == len(micro_batches) - 1  # gradients are synchronized only once
            with contextlib.nullcontext() if is_last else accelerator.no_sync(self.prepared_model):
                loss = self._sum_losses(self.objective, batch)
                loss = loss * loss_weight / self.plan.recipe.batch_size
                # DDP averages gradients over the processes; scaling turns that into their sum.
                accelerator.backward(loss * accelerator.num_processes)
            total_loss += loss.detach()
        return self._all_reduce(total_loss)

    @torch.no_grad()
    def compute_validation_loss(self) -> float:
        samples = get_validation_samples(self.plan)
        total_loss = torch.zeros((), device=self.accelerator.device)
        for micro_batch, loss_weight in self._shard_batch(samples):
            batch = self.collator.collate(micro_batch)
            total_loss += self._sum_losses(self.validation_objective, batch) * loss_weight
        return self._all_reduce(total_loss) / len(samples)

    def _get_micro_batches(self, step_index: int) -> MicroBatches:
        """Also start to build the next step's on a thread. They depend on the index alone."""
        submit, build = self._prefetch_pool.submit, self._build_micro_batches
        future = self._prefetched.pop(step_index, None) or submit(build, step_index)
        # Without cache_text, a batch runs the text encoder, which would compete for the GPU.
        if self.plan.recipe.cache_text and step_index + 1 < self.plan.recipe.steps:
            self._prefetched = {step_index + 1: submit(build, step_index + 1)}
        return future.result()

    def _build_micro_batches(self, step_index: int) -> MicroBatches:
        shards = self._shard_batch(self.sampler.sample_batch(step_index))
        return [(self.collator.collate(samples, step_index), weight) for samples, weight in shards]

    def _shard_batch(self, samples: list[Sample]) -> list[tuple[list[Sample], float]]:
        """Split `samples` into micro-batches. Return this process's, each with its loss weight."""
        process_count, token_counts = self.accelerator.num_processes, self.plan.token_counts
        max_size = min(self.plan.micro_batch_size, math.ceil(len(samples) / process_count))
        # A micro-batch comes from one bucket. Sorting by token count minimizes text padding.
        ordered = sorted(samples, key=lambda s: (s.size, token_counts[s.instruction]))
        micro_batches = []
        for _, bucket in itertools.groupby(ordered, operator.attrgetter("size")):
            micro_batches += [(list(chunk), 1.0) for chunk in itertools.batched(bucket, max_size)]
        while len(micro_batches) % process_count:  # every process must run equally many passes
            micro_batches.append((samples[:1], 0.0))
        return micro_batches[self.accelerator.process_index :: process_count]

    def _sum_losses(self, objective: Objective, batch: Batch) -> Tensor:
        with self.model.select_attention_backend():
            return objective.compute_loss(self.prepared_model, batch).sum()

    def _all_reduce(self, value: Tensor) -> float:
        return float(self.accelerator.reduce(value.to(self.accelerator.device), "sum"))

    def _is_due(self, step: int, interval: int) -> bool:
        return interval > 0 and (step % interval == 0 or step == self.plan.recipe.steps)

    def _evaluate(self, step: int) -> dict[str, float]:
        metrics = {}
        with torch.compiler.set_stance("force_eager"):  # other shapes would trigger recompilation
            if self._is_due(step, self.plan.recipe.validate_every):
                metrics["validation_loss"] = self.compute_validation_loss()
            if self._is_due(step, self.plan.recipe.preview_every):
                path = self.run_directory.get_preview_path(step)
                save_preview(self.collator, self.prepared_model, self.accelerator, path)
        return metrics

    def _save_checkpoint(self, step: int) -> None:
        # Under FSDP these two calls are collective, so every process makes them.
        weights, state = self.state.gather_export_weights(), self.state.state_dict()
        if self.accelerator.is_main_process:
            adapter = self.model.export_adapter(weights)
            self.run_directory.save_checkpoint(step, adapter, state, self.plan)
