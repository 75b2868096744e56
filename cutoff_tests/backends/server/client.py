"""HTTP to one server: its URL and key, and requests that are bounded in time and size."""

import json
import random
import re
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from queue import Empty, SimpleQueue
from threading import Event, Thread
from types import MappingProxyType
from typing import Any, TypeVar

import httpx

from cutoff_tests.core.errors import SHORTEST_SECRET, BackendError, InputError

PROVIDER_KEYS = MappingProxyType(
    {
        "api.anthropic.com": "ANTHROPIC_API_KEY",
        "api.cerebras.ai": "CEREBRAS_API_KEY",
        "api.deepseek.com": "DEEPSEEK_API_KEY",
        "api.fireworks.ai": "FIREWORKS_API_KEY",
        "api.groq.com": "GROQ_API_KEY",
        "api.mistral.ai": "MISTRAL_API_KEY",
        "api.openai.com": "OPENAI_API_KEY",
        "api.together.xyz": "TOGETHER_API_KEY",
        "api.x.ai": "XAI_API_KEY",
        "generativelanguage.googleapis.com": "GEMINI_API_KEY",
        "openrouter.ai": "OPENROUTER_API_KEY",
        "router.huggingface.co": "HF_TOKEN",
    }
)

ATTEMPTS = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
MAX_BYTES = 16 * 2**20

T = TypeVar("T")


def parse_url(text: str) -> httpx.URL:
    """Messages never repeat the text, since a refused URL may hold a secret."""
    if re.search(r"[@?#]", text):
        raise InputError(
            "--model: a server's URL takes no credentials or query. Put the key in CUTOFF_API_KEY."
        )
    try:
        url = httpx.URL(text.rstrip("/").removesuffix("/chat/completions"))
        valid = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        valid = False
    if not valid:
        raise InputError("--model: expected a server's base URL, such as http://localhost:8080/v1.")
    return url


def bases(url: httpx.URL) -> tuple[str, ...]:
    """Where the API may be, the likeliest first."""
    given = str(url).rstrip("/")
    if re.search(r"/v\d", url.path):
        return (given,)
    return (f"{given}/v1", given) if url.path == "/" else (given, f"{given}/v1")


def find_key(url: httpx.URL, variable: str | None, environment: Mapping[str, str]) -> str:
    """The key for this URL, or "". A provider's own variable goes to that provider alone."""
    own = PROVIDER_KEYS.get(url.host, "") if url.scheme == "https" and url.port is None else ""
    keys = (
        environment.get(name, "").strip() for name in ([variable] if variable else ["CUTOFF_API_KEY", own])
    )
    key = next(filter(None, keys), "")
    if variable and not key:  # the name is not repeated: it may be the key itself, given by mistake
        raise InputError(
            "--api-key-env names no variable that is set. Give the variable's name, not the key."
        )
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(
            "The API key holds a space or a character that is not ASCII. Set its variable again."
        )
    return key


class Fault(BackendError):
    """A request that failed. `status` is 0 when no HTTP response came."""

    def __init__(self, url: str, detail: str, status: int, retry_after: float = 0) -> None:
        shown = "".join(c if c.isprintable() else " " for c in " ".join(detail[:2000].split())[:300])
        super().__init__(f"{url}: HTTP {status}: {shown}" if status else f"{url}: {shown}")
        self.detail, self.status, self.retry_after = detail[:2000], status, retry_after

    @property
    def transient(self) -> bool:
        return self.status in (0, 200, 408, 409, 425, 429) or self.status >= 500

    @property
    def attempts(self) -> int:
        """Rate limits are mostly by the minute, which three more attempts outlast."""
        return ATTEMPTS + 3 if self.status == 429 else ATTEMPTS


class Unreachable(Fault):
    """No connection could be made."""


class TimedOut(Fault):
    @property
    def attempts(self) -> int:
        return 2


class HttpClient:
    def __init__(self, url: httpx.URL, key: str, timeout: float) -> None:
        self._key, self._timeout = key, timeout
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
            follow_redirects=False,
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),  # a proxy's loopback is not ours
        )

    def close(self) -> None:
        self._client.close()

    def request(self, url: str, body: Mapping[str, Any] | None = None) -> Any:
        """The JSON of a successful response. Anything else is a Fault."""
        response, content = self._in_time(url, body)
        try:
            data = self._scrub(json.loads(content))
        except (ValueError, RecursionError):
            data = self._scrub(content.decode(errors="replace"))
        error = data.get("error") if isinstance(data, dict) else None
        if response.is_success and not error and not isinstance(data, str):
            return data
        detail = "a redirect, which is not followed" if response.is_redirect else _detail(error or data)
        code = error.get("code") if isinstance(error, dict) else None
        status = code if response.is_success and code in range(400, 600) else response.status_code
        raise Fault(url, detail, int(status or 0), _retry_after(response.headers.get("Retry-After", "")))

    def _in_time(self, url: str, body: Mapping[str, Any] | None) -> tuple[httpx.Response, bytearray]:
        """httpx times each read, so a server that trickles its headers would hold the caller for ever."""
        results: SimpleQueue[tuple[httpx.Response, bytearray] | Exception] = SimpleQueue()

        def exchange() -> None:
            try:
                results.put(self._exchange(url, body))
            except Exception as error:  # raised again in the caller's thread
                results.put(error)

        Thread(target=exchange, daemon=True).start()
        try:
            result = results.get(timeout=self._timeout)
        except Empty:
            raise self._timed_out(url) from None
        if isinstance(result, Exception):
            raise result
        return result

    def _timed_out(self, url: str) -> Fault:
        return TimedOut(url, f"no reply in {self._timeout} s (see --request-timeout)", 0)

    def _exchange(self, url: str, body: Mapping[str, Any] | None) -> tuple[httpx.Response, bytearray]:
        deadline, content = time.monotonic() + self._timeout, bytearray()
        try:
            with self._client.stream("GET" if body is None else "POST", url, json=body) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MAX_BYTES:
                        raise Fault(url, f"the response is over {MAX_BYTES >> 20} MiB", 0)
                    if time.monotonic() > deadline:
                        raise self._timed_out(url)  # hangs up, since nobody waits any longer
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(url, self._scrub(f"cannot connect ({error})"), 0) from None
        except httpx.TimeoutException:
            raise self._timed_out(url) from None
        except httpx.HTTPError as error:
            raise Fault(url, self._scrub(f"the connection failed ({error})"), 0) from None
        return response, content

    def _scrub(self, data: Any) -> Any:
        """Also replaces half of a surrogate pair, which JSON allows and no file can hold."""
        if isinstance(data, dict):
            return {self._scrub(name): self._scrub(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self._scrub(item) for item in data]
        if not isinstance(data, str):
            return data
        text = data.encode(errors="replace").decode()
        return text.replace(self._key, "[key]") if len(self._key) >= SHORTEST_SECRET else text


def _detail(error: Any) -> str:
    if isinstance(error, dict) and isinstance(error.get("message"), str):
        return str(error["message"]) + (f" ({error['param']})" if error.get("param") else "")
    return error if isinstance(error, str) else json.dumps(error)


def _retry_after(header: str) -> float:
    """Seconds, from either form of the header."""
    try:
        return float(header)
    except ValueError:
        moment = parsedate_tz(header)
        return mktime_tz(moment) - time.time() if moment and moment[0] < 9999 else 0


def with_retries(call: Callable[[], T], stopped: Event) -> T:
    attempt = 0
    while True:
        try:
            return call()
        except Fault as fault:
            wait = max(FIRST_WAIT * 2**attempt * random.uniform(1, 1.25), fault.retry_after)
            attempt += 1
            if not fault.transient or attempt >= fault.attempts or wait > LONGEST_WAIT or stopped.wait(wait):
                raise
