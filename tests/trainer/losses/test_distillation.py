import pytest
import torch

from styleflow import StyleFlow, StyleFlowError
from styleflow.adapter.serialization import load_config
from styleflow.sampling.flow import get_sigmas
from tests.support.paths import SEED_PATH
from tests.support.processes import to_argv
from tests.trainer.helpers import assert_identical, load_weights
from trainer.__main__ import main
from trainer.losses.distillation import slice_sigmas


@pytest.fixture(scope="module")
def distill_arguments(baseline_run):
    return to_argv("distill", baseline_run, "--steps", 2, "--decay", "none", "--warmup-steps", 0)


@pytest.fixture(scope="module")
def distilled_run(distill_arguments, shared_directory):
    main(to_argv(*distill_arguments, "-o", shared_directory / "distilled run"))
    return shared_directory / "distilled run"


def test_slices_cover_the_teachers_schedule_once():
    sigmas, middle = get_sigmas(10, 3.5), torch.tensor(0.62)
    first, second = (
        slice_sigmas(sigmas, sigmas[0], middle),
        slice_sigmas(sigmas, middle, sigmas[-1]),
    )
    assert_identical(torch.cat([first, second[1:]]), sigmas.index_fill(0, torch.tensor(7), middle))


def test_student_approaches_a_guided_teacher_that_stays_fixed(
    create_loop, adapter_path, three_pairs
):
    settings = {"distill_calls": 1, "learning_rate": 3e-3, "warmup_steps": 0, "batch_size": 2}
    loop = create_loop(data=three_pairs, adapter=str(adapter_path), **settings)
    batch = loop.collator.collate(loop.sampler.sample_batch(0))
    student_weights = {name: p.clone() for name, p in loop.state.parameters.items()}

    def compute_loss_of_initial_weights():
        def call_model(**inputs):
            return torch.func.functional_call(loop.prepared_model, student_weights, kwargs=inputs)

        return loop.objective.compute_loss(call_model, batch).mean()

    initial_loss = compute_loss_of_initial_weights()
    for step in range(3):
        loop.objective.compute_loss(loop.prepared_model, batch).mean().backward()
        loop.state.apply_gradients(step)
    assert loop.objective.compute_loss(loop.prepared_model, batch).mean() < 0.95 * initial_loss
    assert_identical(compute_loss_of_initial_weights(), initial_loss)


def test_distilled_adapter_makes_its_own_number_of_single_calls(distilled_run, flux_directory):
    pipeline = StyleFlow.load(flux_directory, distilled_run / "styleflow.safetensors")
    batch_sizes = []
    pipeline.generator.sampler.transformer.proj_out.register_forward_hook(
        lambda _, inputs, output: batch_sizes.append(len(output))
    )
    pipeline.generate(SEED_PATH, "jeans")
    assert batch_sizes == [1, 1]
    with pytest.raises(StyleFlowError, match="distilled for 2"):
        pipeline.generate(SEED_PATH, "jeans", steps=20)


def test_resume_keeps_the_original_teacher(distill_arguments, distilled_run, directory):
    main(to_argv(*distill_arguments, "-o", directory, "--steps", 1))
    main(to_argv(*distill_arguments[:2], "-o", directory, "--steps", 2, "--resume"))
    assert_identical(load_weights(directory), load_weights(distilled_run))


def test_klein_is_distilled_with_its_cfg(klein_run, directory):
    flags = ["--steps", 1, "--batch-size", 1, "--distill-calls", 4, "--validate-every", 0]
    main(to_argv("distill", klein_run, "-o", directory, *flags))
    config = load_config(directory / "styleflow.safetensors")
    assert (config.family, config.steps, config.cfg, config.distilled) == ("klein", 4, 1, True)


def test_unfinished_or_distilled_run_is_rejected(distilled_run, directory):
    with pytest.raises(StyleFlowError, match="is not a finished run"):
        main(to_argv("distill", directory, "-o", directory / "out"))
    with pytest.raises(StyleFlowError, match="is distilled"):
        main(to_argv("distill", distilled_run, "-o", directory / "out"))


def test_run_may_follow_the_flags_and_precede_its_data(
    baseline_run, three_pairs, directory, capsys
):
    main(to_argv("distill", "-o", directory / "out", "--dry-run", baseline_run, three_pairs))
    output = capsys.readouterr().out
    assert "Shop: 3 pairs" in output
    assert "1,000 steps of 4 samples" in output
