import http.server
import os
import threading

from tests.support.paths import SEED_PATH
from tests.support.processes import run_module


class GatedRepoHandler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()

    do_GET = do_HEAD


def test_gated_model_prints_an_error_without_a_traceback(adapter_path, directory):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), GatedRepoHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(directory),
        }
        arguments = [SEED_PATH, "jeans", "-o", directory / "output.png"]
        arguments += ["--model", "someone/gated", "--adapter", adapter_path]
        result = run_module("styleflow", *arguments, env=environment)
        server.shutdown()
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "someone/gated is gated" in result.stderr
    assert "hf auth login" in result.stderr
