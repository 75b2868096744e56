"""One server: where its API is, what it accepts, and whether its model thinks."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event, Lock
from typing import Any

from cutoff_tests.backends.backend import THINKING_TOKENS, budget_for
from cutoff_tests.backends.cache import Cache
from cutoff_tests.backends.server.client import (
    Fault,
    HttpClient,
    TimedOut,
    Unreachable,
    bases,
    find_key,
    parse_url,
    with_retries,
)
from cutoff_tests.backends.server.protocol import Completion, Dialect, read_completion, too_long
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Prompt, Reply
from cutoff_tests.core.settings import ModelSettings

THINKS_ANYWAY = "The server's model thinks although thinking is off."
_KEY_REMEDY = "Put the server's key in CUTOFF_API_KEY, or name its variable with --api-key-env."


class Endpoint:
    """Threads share it. What it learns is a single assignment, and is at worst learned twice."""

    def __init__(self, text: str, settings: ModelSettings, cache: Cache) -> None:
        url = parse_url(text)
        self._settings, self._cache = settings, cache
        # Its own address comes first. Copies of one model share their replies, whichever of them was asked.
        self._addresses = list(dict.fromkeys(bases(parse_url(one))[0] for one in (text, *settings.model)))
        self._client = HttpClient(
            url, find_key(url, settings.api_key_env, os.environ), settings.request_timeout
        )
        try:
            self.base, models = self._discover(bases(url))
            self.model = settings.model_name or _only(models, self.base)
        except BaseException:
            self.close()
            raise
        self._thinks = settings.thinking == "on"
        self._dialect = Dialect(self.model, self._thinks, settings.keep_template)
        self._answered = False
        self._opened: bool | None = None
        self._finding_out = Lock()

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: Prompt, stopped: Event) -> Reply:
        budget = self._budget(prompt)
        completion = self._complete(prompt, budget, stopped)
        self._learn(completion)
        if completion.cut_off and not completion.thought:
            self._find_out(prompt, budget, stopped)
        if completion.cut_off and self._budget(prompt) > budget:
            completion = self._complete(prompt, self._budget(prompt), stopped)
            self._learn(completion)
        reply = completion.reply(bool(self._opened))
        anyway = self._settings.thinking == "off" and bool(reply.thinking or completion.hidden_thinking)
        return replace(reply, adjustments=self._dialect.adjustments + ((THINKS_ANYWAY,) if anyway else ()))

    def _budget(self, prompt: Prompt) -> int:
        return budget_for(prompt, self._settings, self._thinks)

    def _learn(self, completion: Completion) -> None:
        if completion.thought:
            self._thinks = True
        if not self._opened and (completion.thought or not completion.cut_off):
            self._opened = completion.opened

    def _find_out(self, prompt: Prompt, budget: int, stopped: Event) -> None:
        """A cut-off reply with no tag may be thinking that the template opened. One longer reply tells."""
        with self._finding_out:
            if self._opened is None:
                with suppress(InputError):  # the context has no room for thinking
                    self._learn(self._complete(prompt, budget + THINKING_TOKENS, stopped))
                self._opened = bool(self._opened)

    def _complete(self, prompt: Prompt, budget: int, stopped: Event) -> Completion:
        return with_retries(lambda: self._negotiate(prompt, budget), stopped)

    def _negotiate(self, prompt: Prompt, budget: int) -> Completion:
        """A concession is kept only if it led to a reply, so one bad prompt cannot weaken the others."""
        dialect = known = self._dialect
        while True:
            try:
                completion = self._request(dialect.body(prompt, budget), prompt.question)
            except Fault as fault:
                self._raise_if_input(fault)
                if not (simpler := dialect.after(fault)):
                    raise
                dialect = simpler
                continue
            if dialect is not known:
                self._dialect = dialect
            return completion

    def _request(self, body: dict[str, Any], question: str) -> Completion:
        """The raw response is cached by its request, so no change to our reading of it costs a reply."""
        url, sent = f"{self.base}/chat/completions", json.dumps(body, sort_keys=True)
        for address in self._addresses:
            if stored := self._cache.get((address, sent)):
                with suppress(Fault):
                    return read_completion(url, stored, question)
        response = self._client.request(url, body)
        completion, self._answered = read_completion(url, response, question), True
        self._cache.put((self._addresses[0], sent), response, completion.tokens)
        return completion

    def _raise_if_input(self, fault: Fault) -> None:
        if too_long(fault):
            raise InputError(f"{fault} Give the server a longer context, or lower --max-tokens.")
        if not self._answered and fault.status == 401:
            raise InputError(f"{fault} {_KEY_REMEDY}")
        if not self._answered and fault.status in (*range(300, 400), 404, 405):
            raise InputError(f"{fault} Check the URL and --model-name.")

    def _discover(self, candidates: tuple[str, ...]) -> tuple[str, list[str]]:
        """The base URL that lists models, and their names. A server need not list any."""
        for base in candidates:
            try:
                listing = with_retries(partial(self._list, base), Event())
            except Fault as fault:
                raise InputError(f"{fault}. Check the URL, and that the server is running.") from None
            rows = listing.get("data") if isinstance(listing, dict) else listing
            if isinstance(rows, list):
                return base, [str(row["id"]) for row in rows if isinstance(row, dict) and "id" in row]
        return candidates[0], []

    def _list(self, base: str) -> object:
        """Only a server that is busy, or still loading its model, is worth waiting for."""
        try:
            return self._client.request(f"{base}/models")
        except (Unreachable, TimedOut) as fault:
            raise InputError(f"{fault}. Check the URL, and that the server is running.") from None
        except Fault as fault:
            if fault.status in (0, 429, 502, 503, 504):
                raise
            return None


def _only(models: list[str], base: str) -> str | None:
    if len(models) > 1:
        listed = ", ".join(map(repr, sorted(models)[:30])) + (", ..." if len(models) > 30 else "")
        raise InputError(f"{base} serves {len(models)} models: {listed}. Choose one with --model-name.")
    return models[0] if models else None
