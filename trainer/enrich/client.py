"""A vision-language model client that caches each response as it arrives."""

import os
import re
import threading
from collections.abc import Callable
from urllib.parse import urlsplit

import httpx2
import openai
from openai.types import chat
from pydantic import BaseModel

from styleflow.errors import StyleFlowError
from styleflow.storage.database import Database
from styleflow.storage.hashing import hash_values

from .config import DEFAULT_MODEL, ServiceArgs

_MAX_PLAIN_TOKENS = 24
_RETIRED_DEFAULT_MODELS = ("o3",)  # their cached answers are paid for, and remain valid
_BILLING_ERROR = re.compile(r"insufficient_quota|credit_balance|billing_|(spend|usage)_limit")
_REFUSED = "refused by the model or its content filter"
_MALFORMED = "malformed response; check the URL, or add --plain, and rerun to retry"

ImageUrlFn = Callable[[], str] | None  # encodes the image, only when a request is sent
Schema = type[BaseModel] | None


class DescriptionError(Exception):
    """One target gets no instructions. The run continues with the other targets."""


class CacheMiss(Exception):
    """A response is not cached, and `allow_requests` is False."""


class VlmClient:
    def __init__(self, service: ServiceArgs, cache: Database) -> None:
        self.service, self.cache = service, cache
        self.allow_requests, self.token_count = False, 0
        self._token_count_lock = threading.Lock()
        self._fatal_error: StyleFlowError | None = None
        self._api, self._key_variable = _create_api_client(service)
        self.hostname = self._api.base_url.host

    def query(self, prompt: str, digest: str, get_url: ImageUrlFn, schema: Schema = None) -> str:
        """`digest` identifies the image. Only answers and refusals are cached."""
        if cached := self._find_cached_response(prompt, digest):
            text, error = cached
        elif self.allow_requests:
            text, error = self._send_request(prompt, get_url, schema)
            key = hash_values(self.service.model, prompt, digest)
            self.cache.fetch_rows("REPLACE INTO answers VALUES (?, ?, ?)", key, text, error)
        else:
            raise CacheMiss
        if error:
            raise DescriptionError(error)
        return str(text)

    def _find_cached_response(self, prompt: str, digest: str) -> tuple[str, str] | None:
        earlier_models = _RETIRED_DEFAULT_MODELS if self.service.model == DEFAULT_MODEL else ()
        for model in (self.service.model, *earlier_models):
            key = hash_values(model, prompt, digest)
            rows = self.cache.fetch_rows("SELECT answer, problem FROM answers WHERE key = ?", key)
            for text, error in rows:
                # Earlier releases also cached empty and malformed responses.
                if text or (error or "").startswith("refused"):
                    return text, error
        return None

    def _send_request(self, prompt: str, get_url: ImageUrlFn, schema: Schema) -> tuple[str, str]:
        """Return (response text, "") or ("", refusal). Raise for any other failure."""
        if self._fatal_error:  # another worker has received it
            raise self._fatal_error
        content: list[chat.ChatCompletionContentPartParam] = [{"type": "text", "text": prompt}]
        if get_url:
            content.insert(0, {"type": "image_url", "image_url": {"url": get_url()}})
        # Reasoning models reject `max_tokens` and `temperature`. Small local models need a limit.
        options: dict[str, object] = {}
        if schema:
            spec = {"name": schema.__name__, "strict": True, "schema": schema.model_json_schema()}
            options = {"response_format": {"type": "json_schema", "json_schema": spec}}
        elif self.service.base_url:
            options = {"max_tokens": _MAX_PLAIN_TOKENS, "temperature": 0}
        message = chat.ChatCompletionUserMessageParam(role="user", content=content)
        try:
            response = self._api.chat.completions.create(
                model=self.service.model, messages=[message], extra_body=options
            )
        except openai.APIError as error:
            try:
                return "", self._classify_error(error)
            except StyleFlowError as fatal_error:
                self._fatal_error = fatal_error
                raise
        except ValueError:
            raise DescriptionError(_MALFORMED) from None
        return self._parse_response(response, schema)

    def _parse_response(self, response: chat.ChatCompletion, schema: Schema) -> tuple[str, str]:
        if getattr(response, "error", None):  # some servers report a failure with HTTP 200
            raise DescriptionError("the server returned an error; rerun to retry")
        try:
            with self._token_count_lock:
                self.token_count += response.usage.total_tokens if response.usage else 0
            choice = response.choices[0]
            if choice.finish_reason == "content_filter" or choice.message.refusal:
                return "", _REFUSED
            text = choice.message.content.strip()  # type: ignore[union-attr]  # None is malformed
            # A plain answer needs only its first words, so _MAX_PLAIN_TOKENS may truncate it.
            if choice.finish_reason == "length" and (schema or not text):
                raise DescriptionError("the response reached its token limit; rerun to retry")
            return (schema.model_validate_json(text).model_dump_json() if schema else text), ""
        except (AttributeError, IndexError, TypeError, ValueError):
            raise DescriptionError(_MALFORMED) from None

    def _classify_error(self, error: openai.APIError) -> str:
        """Return a permanent error of this image. Raise transient errors and fatal ones."""
        status, hostname = getattr(error, "status_code", 0), self.hostname
        if error.code in ("content_filter", "content_policy_violation", "invalid_prompt"):
            return _REFUSED
        if isinstance(error, openai.APITimeoutError):
            raise DescriptionError("request timed out; rerun to retry")
        if status == 402 or _BILLING_ERROR.search(f"{error.type} {error.code}"):
            raise StyleFlowError(
                f"{hostname} reports no credit or quota ({error.code or error.type or status}). "
                "Check the account's billing, and rerun; the answers received so far are cached."
            )
        if status in (408, 429) or status >= 500:
            raise DescriptionError(f"the server returned HTTP {status}; rerun to retry")
        if status in (401, 403):  # the server's message is omitted, because it may quote the key
            raise StyleFlowError(f"{hostname} returned HTTP {status}. Check {self._key_variable}.")
        if not status:
            raise StyleFlowError(f"{hostname} is unreachable. Check the URL, and rerun.")
        message = error.message.replace(self._api.api_key, "[key]")[:300]
        raise StyleFlowError(
            f"{hostname} rejected the request: {message}. Check --model and the account; "
            "for a server without structured outputs, add --plain."
        )


def _create_api_client(service: ServiceArgs) -> tuple[openai.OpenAI, str]:
    """Also returns the key's variable. Each provider has its own, so no key reaches another."""
    if service.base_url and service.azure_endpoint:
        raise StyleFlowError("--base-url and --azure-endpoint are both set. Pass only one of them.")
    url = service.base_url or service.azure_endpoint
    if url and urlsplit(url).scheme not in ("http", "https"):
        raise StyleFlowError("--base-url or --azure-endpoint must start with http:// or https://.")
    variable = "STYLEFLOW_API_KEY" if service.base_url else "OPENAI_API_KEY"
    variable = "AZURE_OPENAI_API_KEY" if service.azure_endpoint else variable
    key = os.environ.get(variable, "").strip()
    if not key and not service.base_url:
        raise StyleFlowError(
            f"{variable} is not set. Set it, select another server with --base-url, "
            "or pass --no-vlm to build instructions from the table's attribute columns."
        )
    endpoint = (service.azure_endpoint or "").rstrip("/").removesuffix("/openai/v1")
    if endpoint and service.azure_version:
        client: openai.OpenAI = openai.AzureOpenAI(
            api_key=key, azure_endpoint=endpoint, api_version=service.azure_version
        )
    elif endpoint:
        client = openai.OpenAI(api_key=key, base_url=f"{endpoint}/openai/v1/")
    else:
        client = openai.OpenAI(api_key=key or "no-key-is-set", base_url=service.base_url)
    http_client = openai.DefaultHttpx2Client(event_hooks={"response": [_disable_billing_retry]})
    client = client.with_options(
        max_retries=service.retries, timeout=service.timeout, http_client=http_client
    )
    return client, variable


def _disable_billing_retry(response: httpx2.Response) -> None:
    """The openai package retries every HTTP 429 that lacks this header."""
    if response.status_code == 429 and _BILLING_ERROR.search(str(response.read())):
        response.headers["x-should-retry"] = "false"
