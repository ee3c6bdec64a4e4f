import gc
import os
import shutil

import pytest
from xdist.scheduler import LoadFileScheduling

from tests.support import small_flux, small_klein, synthetic_data
from tests.support.processes import to_argv


class SharedServerScheduling(LoadFileScheduling):
    """Give all node tests to one worker, so that ComfyUI starts and loads its models once."""

    def _split_scope(self, nodeid):
        return "tests/nodes" if nodeid.startswith("tests/nodes/") else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return SharedServerScheduling(config, log)


def pytest_configure(config):
    """Divide the cores among xdist's workers, which inherit the environment."""
    if worker_count := config.getoption("numprocesses"):
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // worker_count)))
    # glibc then reuses large freed buffers, instead of faulting in new pages for every tensor.
    for name in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
        os.environ.setdefault(name, str(2**29))
    # httpx2 passes this timeout to poll(), which overflows above 2**31 milliseconds.
    if timeout := os.environ.get("HF_HUB_ETAG_TIMEOUT"):
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(timeout), 2**31 // 1000))


def pytest_collection_finish():
    """Exclude the imported modules from garbage collection, which the trainer runs in each test."""
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # extension modules would report frozen objects as leaks


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    os.environ["STYLEFLOW_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def directory(tmp_path):
    """A temporary directory whose path contains a space and a non-ASCII character."""
    path = tmp_path / "mes vêtements"
    path.mkdir()
    return path


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("modèles partagés ")


@pytest.fixture(scope="session")
def flux_directory(shared_directory):
    return small_flux.build_flux(shared_directory / "small flux")


@pytest.fixture(scope="session")
def adapter_path(shared_directory):
    return small_flux.save_adapter(shared_directory / "ours.safetensors")


@pytest.fixture(scope="session")
def authors_adapter_path(shared_directory):
    lora = small_flux.create_random_lora(input_width=128)
    return small_flux.save_lora(shared_directory / "pytorch_lora_weights.safetensors", lora)


@pytest.fixture(scope="session")
def flux_pipeline(flux_directory, adapter_path):
    from styleflow import StyleFlow

    return StyleFlow.load(flux_directory, adapter_path, device="cpu")


@pytest.fixture(scope="session")
def klein_base_directory(shared_directory):
    return small_klein.build_klein(shared_directory / "small klein base")


@pytest.fixture(scope="session")
def klein_directory(klein_base_directory, shared_directory):
    copy = shutil.copytree(klein_base_directory, shared_directory / "small klein")
    return small_klein.set_distilled(copy)


@pytest.fixture(scope="session")
def klein_pipeline(klein_directory):
    from styleflow import StyleFlow

    return StyleFlow.load(klein_directory, device="cpu")


@pytest.fixture(scope="session")
def klein_run(benchmark_directory, klein_base_directory, shared_directory):
    """The directory of a short run of the `klein` recipe."""
    from trainer.__main__ import main

    run_directory = shared_directory / "klein run"
    flags = ["--model", klein_base_directory, *small_klein.TRAIN_FLAGS, "-o", run_directory]
    main(to_argv(benchmark_directory, *flags))
    return run_directory


@pytest.fixture(scope="session")
def mini_pipeline():
    from styleflow import StyleFlow

    return StyleFlow.load("mini", device="cpu")


@pytest.fixture(scope="session")
def benchmark_directory(shared_directory):
    return synthetic_data.create_benchmark(shared_directory / "data" / "Shop")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    executable = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    if not executable:
        pytest.skip("Chromium is not on PATH, and CHROMIUM is not set")
    # Pages can connect to the loopback address only.
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)
