import contextlib
import hashlib
import http.server
import json
import sys
import threading

import httpx2
import huggingface_hub
import pytest
from huggingface_hub import constants

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.cli.common import run_main
from styleflow.models.hub import fetch_component, fetch_files, fetch_json
from tests.support.paths import SEED_PATH
from tests.support.processes import to_argv


class GatedRepoHandler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()

    do_GET = do_HEAD


@contextlib.contextmanager
def serve_hub(handler, cache_directory, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache_directory))
        try:
            yield server
        finally:
            server.shutdown()


def test_gated_model_prints_an_error_without_a_traceback(adapter_path, directory, monkeypatch):
    arguments = ["styleflow", SEED_PATH, "jeans", "-o", directory / "output.png"]
    arguments += ["--model", "someone/gated", "--adapter", adapter_path]
    monkeypatch.setattr(sys, "argv", to_argv(*arguments))
    with (
        serve_hub(GatedRepoHandler, directory, monkeypatch),
        pytest.raises(SystemExit, match="^error: someone/gated is gated.*hf auth login"),
    ):
        run_main(main)


class RepositoryHandler(http.server.BaseHTTPRequestHandler):
    """Every file contains `{}`. `server.commit` is the head of main."""

    def do_GET(self):
        commit = next((part for part in self.path.split("/") if len(part) == 40), None)
        commit, body = commit or self.server.commit, b"{}"
        if "/tree/" in self.path:
            entry = {"type": "file", "path": "vae/config.json", "size": 2, "oid": "0" * 40}
            body = json.dumps([entry]).encode()
        elif self.path.startswith("/api/"):
            body = json.dumps({"id": "shop/model", "sha": commit}).encode()
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(self.path.encode()).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


def test_model_loads_offline_after_its_repository_gets_a_commit(directory, monkeypatch):
    with serve_hub(RepositoryHandler, directory, monkeypatch) as server:
        for commit in ("a" * 40, "b" * 40):
            server.commit = commit
            fetch_json("shop/model", "model_index.json")
            fetch_component("shop/model", "vae")
            fetch_files("shop/model", f"{commit[0]}.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch_json("shop/model", "model_index.json") == {}
    assert (fetch_component("shop/model", "vae") / "config.json").is_file()
    assert (fetch_files("shop/model", "a.json", "b.json") / "b.json").is_file()


@pytest.mark.parametrize("error_type", [httpx2.RemoteProtocolError, httpx2.ProxyError])
def test_transport_error_gets_the_download_message(monkeypatch, error_type):
    def raise_error(*_, **__):
        raise error_type("connection closed")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", raise_error)
    with pytest.raises(StyleFlowError, match=rf"could not be downloaded \({error_type.__name__}\)"):
        fetch_component("shop/model", "vae")
