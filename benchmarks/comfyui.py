"""Launch ComfyUI on loopback with this repository as a node pack, and run graphs on it."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from styleflow.errors import StyleFlowError

REPOSITORY_ROOT = Path(__file__).parents[1]
_STARTUP_TIMEOUT_SECONDS = 300
_PROXYLESS_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Link = list[str | int]  # [node id, output index]


def find_comfyui() -> Path | None:
    """ComfyUI's directory, or None if it or this repository's `nodes/` is missing."""
    directory = Path(os.environ.get("COMFYUI_DIR") or Path.home() / ".cache/styleflow/ComfyUI")
    is_usable = (directory / "main.py").is_file() and (REPOSITORY_ROOT / "nodes").is_dir()
    return directory if is_usable else None


class Graph(dict[str, dict[str, object]]):
    """A graph in ComfyUI's API format: node id -> class type and inputs."""

    def add_node(self, class_type: str, **inputs: object) -> list[Link]:
        """Return links to the new node's first three outputs."""
        node_id = f"{class_type}-{sum(node['class_type'] == class_type for node in self.values())}"
        self[node_id] = {"class_type": class_type, "inputs": inputs}
        return [[node_id, output_index] for output_index in range(3)]


@dataclass
class ExecutionResult:
    outputs: dict[str, dict[str, object]]
    seconds: float
    cached_node_ids: list[str]


@dataclass
class ComfyUIServer:
    url: str
    base_directory: Path
    process: subprocess.Popen[bytes]

    def request_json(self, path: str, body: object = None) -> Any:  # the schema depends on `path`
        data = None if body is None else json.dumps(body).encode()
        try:
            with _PROXYLESS_OPENER.open(self.url + path, data, timeout=120) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise StyleFlowError(f"ComfyUI rejected {path}: {error.read().decode()}") from None

    def queue_graph(self, graph: Graph) -> str:
        response = self.request_json("/prompt", {"prompt": graph})
        if response["node_errors"]:
            raise StyleFlowError(f"ComfyUI rejected the graph: {response['node_errors']}")
        return str(response["prompt_id"])

    def wait_for_result(self, prompt_id: str) -> ExecutionResult:
        while not (entry := self.request_json(f"/history/{prompt_id}").get(prompt_id)):
            time.sleep(0.05)
        events = dict(entry["status"]["messages"])
        if "execution_success" not in events:
            error = events.get("execution_error", {})
            raise StyleFlowError(error.get("exception_message", "ComfyUI was interrupted."))
        span_ms = events["execution_success"]["timestamp"] - events["execution_start"]["timestamp"]
        cached_node_ids = events["execution_cached"]["nodes"]
        return ExecutionResult(entry["outputs"], span_ms / 1000, cached_node_ids)

    def run_graph(self, graph: Graph) -> ExecutionResult:
        return self.wait_for_result(self.queue_graph(graph))

    def read_log(self) -> str:
        return (self.base_directory / "log.txt").read_text(encoding="utf-8", errors="replace")


def install_pack(base_directory: Path) -> None:
    """Copy StyleFlow's nodes and the benchmark's into `base_directory`/custom_nodes."""
    pack = base_directory / "custom_nodes" / "styleflow-0.1"
    shutil.copytree(Path(__file__).with_name("benchmark_nodes"), pack.with_name("benchmark"))
    for name in ("nodes", "styleflow", "workflows"):
        shutil.copytree(REPOSITORY_ROOT / name, pack / name)
    shutil.copy(REPOSITORY_ROOT / "__init__.py", pack)


@contextlib.contextmanager
def launch_comfyui(
    comfyui_directory: Path,
    base_directory: Path,
    flags: Sequence[str],
    environment: Mapping[str, str] = os.environ,
) -> Iterator[ComfyUIServer]:
    """Use the Python in ComfyUI's .venv if there is one, and otherwise the current one."""
    pythons = (comfyui_directory / ".venv" / name for name in ("bin/python", "Scripts/python.exe"))
    python = next((str(path) for path in pythons if path.exists()), sys.executable)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    argv = [python, "main.py", "--listen", "127.0.0.1", "--port", str(port), *flags]
    argv += ["--base-directory", str(base_directory), "--database-url", "sqlite:///:memory:"]
    argv += ["--disable-api-nodes", "--disable-auto-launch"]
    with (base_directory / "log.txt").open("wb") as log:
        process = subprocess.Popen(
            argv, cwd=comfyui_directory, env=environment, stdout=log, stderr=log
        )
    server = ComfyUIServer(f"http://127.0.0.1:{port}", base_directory, process)
    deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    try:
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                server.request_json("/queue")
                break
            time.sleep(0.3)
        else:
            raise StyleFlowError(
                f"ComfyUI in {comfyui_directory} did not start. Install its requirements, in its "
                f".venv or the current environment. End of its log:\n{server.read_log()[-1500:]}"
            )
        yield server
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def launch_if_installed(base_directory: Path, *flags: str) -> Iterator[ComfyUIServer | None]:
    """Run ComfyUI with StyleFlow's nodes on the default device, or yield None without it."""
    from styleflow.runtime.devices import has_gpu  # imports PyTorch

    if not (comfyui_directory := find_comfyui()):
        yield None
        return
    install_pack(base_directory)
    device_flags = () if has_gpu() else ("--cpu",)
    with launch_comfyui(comfyui_directory, base_directory, flags + device_flags) as server:
        yield server
