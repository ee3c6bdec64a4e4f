"""`enrich` against a mock of the chat API on loopback."""

import base64
import contextlib
import http.server
import io
import json
import os
import sqlite3
import subprocess
import threading
import time
from typing import get_args

import openai
import pytest
from PIL import Image

from styleflow import StyleFlowError
from styleflow.data.dataset import load_pairs
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import build_command, to_argv, wait_until
from tests.support.synthetic_data import COLOURS, create_pair_rows, read_table, write_table
from trainer.__main__ import main

API_KEY = "sk-secret-for-the-test"


class MockChatHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, dict(self.headers), body))
        failure = self.server.failures.pop(0) if self.server.failures else None
        choice = {
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": self.create_content(body)},
        }
        status, response = 200, {"choices": [choice], "usage": {"total_tokens": 10}}
        is_html = failure == "html"
        if failure == "hang":
            time.sleep(3)
        elif failure == "filtered":
            choice |= {"finish_reason": "content_filter", "message": {"content": None}}
        elif failure == "malformed":
            choice["message"]["content"] = '{"category": '
        elif failure == "length":
            choice |= {"finish_reason": "length", "message": {"content": ""}}
        elif failure == "error body":
            response = {"error": {"code": 502, "message": "Provider returned error"}}
        elif failure == "blocked":
            status, response = 400, {"error": {"code": "content_filter", "message": "no"}}
        elif isinstance(failure, dict):
            status, response = 429, {"error": failure}
        elif failure and not is_html:
            status, response = failure, {"error": {"message": f"no, {API_KEY}"}}
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_html else "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(b"<html>" if is_html else json.dumps(response).encode())

    def create_content(self, body):
        *image_parts, prompt = body["messages"][0]["content"]
        if not image_parts:
            colour = json.loads(prompt["text"].split("\n")[1])["colour"]
            low = "Generate an image of a " + ("red skirt" if colour == "red" else "skirt")
            return json.dumps(
                {
                    "high": f"=A <b>{colour}</b> wool skirt",
                    "medium": f"a {colour} skirt",
                    "low": low,
                }
            )
        image = Image.open(
            io.BytesIO(base64.b64decode(image_parts[0]["image_url"]["url"].split(",")[1]))
        )
        pixel = image.getpixel((32, 20))
        colour = min(
            COLOURS,
            key=lambda name: sum(abs(a - b) for a, b in zip(COLOURS[name], pixel, strict=True)),
        )
        if "response_format" in body:
            return json.dumps(
                {"category": "skirt", "colour": colour, "fit": "", "material": "wool", "style": ""}
            )
        return f" The skirt is {colour.title()}." if "color" in prompt["text"] else "It is a skirt."

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), MockChatHandler) as mock:
        mock.requests, mock.failures, mock.url = [], [], f"http://127.0.0.1:{mock.server_port}"
        mock.handle_error = lambda *_: None  # a client that timed out has disconnected
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
        yield mock
        mock.shutdown()


@pytest.fixture
def arguments(directory):
    rows = [
        {"seed": row["seed"], "target": row["target"]} for row in create_pair_rows(directory, 4)
    ]
    table = write_table(directory / "bare.csv", [*rows, rows[1] | {"seed": rows[0]["seed"]}])
    return to_argv("enrich", table, "-o", directory / "out", "--workers", 1)


def test_two_stages_write_validated_instructions_that_the_trainer_loads(
    server, arguments, directory, capsys
):
    main(arguments)
    stdout = capsys.readouterr().out
    assert len(server.requests) == 8
    assert "Sending 4 images to 127.0.0.1" in stdout
    assert "80 tokens" in stdout
    body = server.requests[0][2]
    assert body["model"] in get_args(openai.types.ChatModel)
    assert body["model"] != "o3"  # shut down on 2026-12-11
    assert not {"max_tokens", "temperature"} & body.keys()
    schema = body["response_format"]["json_schema"]["schema"]
    assert schema["additionalProperties"] is False
    assert schema["required"] == list(schema["properties"])
    rows = read_table(directory / "out" / "pairs.csv")
    assert {row["low"] for row in rows} == {"Generate an image of a skirt"}
    assert [bool(row["doubt"]) for row in rows] == [True, False, False, False, False]
    assert rows[0]["high"].startswith("'=")
    assert load_pairs([directory / "out"]).pairs[1].high == "=A <b>blue</b> wool skirt"
    page = (directory / "out" / "review.html").read_text(encoding="utf-8")
    assert "<b>blue</b>" not in page
    assert page.index("did not name only") < page.index("a blue skirt")
    assert not any(API_KEY.encode() in path.read_bytes() for path in (directory / "out").iterdir())


def test_transient_errors_are_retried_and_refusals_are_cached(server, arguments, directory):
    server.failures += [429, 500, "hang", None, None, "filtered", "malformed", "blocked"]
    main([*arguments, "--timeout", "1"])
    reasons = [row["doubt"] for row in read_table(directory / "out" / "pairs.csv")]
    assert "refused" in reasons[1]
    assert "malformed" in reasons[2]
    assert "refused" in reasons[3]
    main(arguments)
    assert len(server.requests) == 10  # two for the target whose response was malformed


@pytest.mark.parametrize("error", ["malformed response", "malformed reply", ""])
def test_failure_that_an_earlier_release_cached_is_retried(server, arguments, directory, error):
    main([*arguments, "--plain", "--limit", "1"])
    path = directory / "out" / "answers.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE answers SET answer = '', problem = ? WHERE rowid = 1", [error])
    main([*arguments, "--plain", "--limit", "1"])
    assert len(server.requests) == 6


@pytest.mark.parametrize("failure", [500, "error body", "html", "length"])
def test_rerun_retries_a_target_that_failed(server, arguments, directory, failure):
    server.failures += [failure]
    main([*arguments, "--retries", "0"])
    assert not read_table(directory / "out" / "pairs.csv")[0]["low"]
    main(arguments)
    assert len(server.requests) == 9
    assert read_table(directory / "out" / "pairs.csv")[0]["low"]


def test_killed_run_does_not_repeat_cached_requests(server, arguments):
    server.failures += [None, None, None, "hang"]
    process = subprocess.Popen(
        build_command("trainer", *arguments), cwd=REPOSITORY_ROOT, env=os.environ
    )
    wait_until(lambda: len(server.requests) == 4)
    process.kill()
    process.wait()
    main(arguments)
    assert len(server.requests) == 4 + 5


def test_edits_survive_a_rerun_and_propagate_to_rows_with_the_same_target(
    server, arguments, directory
):
    main(arguments)
    rows = read_table(directory / "out" / "pairs.csv")
    rows[1]["medium"] = "a navy skirt"
    write_table(directory / "out" / "pairs.csv", [row | {"notes": "seen"} for row in rows[1:]])
    main(arguments)
    main(arguments)
    updated_rows = read_table(directory / "out" / "pairs.csv")
    assert [row["medium"] for row in updated_rows] == [
        "a navy skirt",
        "a green skirt",
        "a black skirt",
        "a navy skirt",
    ]
    assert updated_rows[0]["notes"] == "seen"


def test_azure_uses_its_own_endpoint_and_key(server, arguments, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    arguments += ["--azure-endpoint", server.url, "--model", "deployment"]
    main([*arguments, "--limit", "1"])
    path, headers, body = server.requests[0]
    assert (path, body["model"]) == ("/openai/v1/chat/completions", "deployment")
    assert "Bearer azure-key" in headers.values()
    assert API_KEY not in str(headers)
    main([*arguments, "--limit", "2", "--azure-version", "2024-10-21"])
    path, headers, _ = server.requests[-1]
    assert path.startswith("/openai/deployments/deployment/chat/completions?api-version=")
    assert headers["api-key"] == "azure-key"
    assert API_KEY not in str(headers)


def test_plain_mode_requests_each_attribute_and_withholds_the_openai_key(
    server, arguments, directory
):
    main([*arguments, "--base-url", server.url, "--plain", "--limit", "1"])
    assert len(server.requests) == 5
    assert API_KEY not in str(server.requests)
    assert (
        read_table(directory / "out" / "pairs.csv")[0]["medium"]
        == "Generate an image of a red skirt"
    )


@pytest.mark.parametrize(("status", "remedy"), [(401, "OPENAI_API_KEY"), (400, "--plain")])
def test_fatal_error_stops_the_run_without_leaking_the_key(server, arguments, status, remedy):
    server.failures += [status] * 4
    with pytest.raises(StyleFlowError, match=remedy) as raised:
        main(arguments)
    assert API_KEY not in str(raised.value)


def test_no_vlm_builds_instructions_from_attribute_columns(directory):
    attributes = {"category": "skirt", "Color": "olive", "cut": "midi", "material": "wool"}
    rows = [
        {"seed": row["seed"], "target": row["target"]} | attributes
        for row in create_pair_rows(directory, 2)
    ]
    main(
        to_argv(
            "enrich", write_table(directory / "shop.csv", rows), "-o", directory / "out", "--no-vlm"
        )
    )
    assert (
        read_table(directory / "out" / "pairs.csv")[0]["high"]
        == "An image of an olive midi wool skirt"
    )


@pytest.mark.parametrize(
    "error",
    [
        {"type": "insufficient_quota", "code": "credit_balance_exhausted"},
        {"type": "insufficient_quota", "code": None},
        {"type": "requests", "code": "project_spend_limit_exceeded"},
    ],
)
def test_billing_error_stops_the_run_after_one_request(server, arguments, error):
    server.failures += [error] * 20
    with pytest.raises(StyleFlowError, match="billing"):
        main(arguments)
    assert len(server.requests) == 1


def test_default_model_reuses_the_answers_of_the_retired_default(server, arguments):
    main([*arguments, "--model", "o3"])
    main(arguments)
    assert len(server.requests) == 8


@pytest.fixture
def shop_table(directory):
    first, second = create_pair_rows(directory, 2)
    common = {"target": first["target"], "category": "Midi Skirts", "colour": "navy", "ID": "7"}
    rows = [
        {"seed": first["seed"], "instruction": "for the office", "Shop SKU": "S0"},
        {"seed": second["seed"], "instruction": "for a party", "Shop SKU": "S1"},
        {"seed": second["seed"], "instruction": "for a wedding", "Shop SKU": "S2"},
    ]
    return write_table(directory / "shop.csv", [row | common for row in rows])


def test_no_vlm_keeps_the_cells_of_each_row(shop_table, directory):
    main(to_argv("enrich", shop_table, "-o", directory / "out", "--no-vlm"))
    rows = read_table(directory / "out" / "pairs.csv")
    assert [row["high"] for row in rows] == ["for the office", "for a party", "for a wedding"]
    assert [row["Shop SKU"] for row in rows] == ["S0", "S1", "S2"]
    assert {(row["category"], row["colour"], row["source ID"]) for row in rows} == {
        ("Midi Skirts", "navy", "7")
    }


def test_vlm_keeps_the_instruction_column(server, shop_table, directory):
    main(to_argv("enrich", shop_table, "-o", directory / "out"))
    row = read_table(directory / "out" / "pairs.csv")[1]
    assert row["instruction"] == "for a party"
    assert "wool skirt" in row["high"]


def test_rerun_keeps_added_headers_and_cells_verbatim(shop_table, directory):
    arguments = to_argv("enrich", shop_table, "-o", directory / "out", "--no-vlm")
    main(arguments)
    path = directory / "out" / "pairs.csv"
    added = {"Price Change": "-5", "Reviewer_ID": "=A1", "Prompt": "N/A"}
    rows = [row | added for row in read_table(path)]
    rows[0]["high"] = "for work"  # the other rows have their own text, so this is not copied
    write_table(path, rows)
    main(arguments)
    assert read_table(path) == rows


@pytest.mark.parametrize("filename", ["pairs.csv", "review.html", "answers.sqlite"])
def test_foreign_output_needs_overwrite(shop_table, directory, filename):
    path = write_table(directory / "out" / filename, [{"notes": "mine"}])
    arguments = to_argv("enrich", shop_table, "-o", path.parent, "--no-vlm")
    with pytest.raises(StyleFlowError, match="--overwrite"):
        main(arguments)
    assert read_table(path) == [{"notes": "mine"}]
    main([*arguments, "--overwrite"])
    with pytest.raises(StyleFlowError, match="is an input"):
        main(to_argv("enrich", path.parent, "-o", path.parent, "--no-vlm", "--overwrite"))
