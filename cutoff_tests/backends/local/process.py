"""Runs a local model in a process of its own.

If native code crashes, or the kernel kills the process for lack of memory, the finished replies are kept
and the run can say what happened. Both pipes carry pickles between two copies of this code.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any, cast

from cutoff_tests.backends.backend import Replies
from cutoff_tests.backends.local.decoder import Preview, Weights, load
from cutoff_tests.core.errors import BackendError, InputError
from cutoff_tests.core.prompts import Prompt
from cutoff_tests.core.settings import ModelSettings

_START = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import serve; serve()"
_ENVIRONMENT = {
    # OpenMP's threads spin for milliseconds at each barrier, which is ruinous when a core is shared.
    "GOMP_SPINCOUNT": "1000",
    # glibc would give each layer's activations back to the kernel, and fault them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_NATIVE_ABORT = re.compile(r"\.(?:c|cpp|cu|cuh|h|m):\d+: |what\(\):")
"""ggml and C++ print their reason before a backtrace."""


class LocalProcess:
    def __init__(self, weights: Weights, settings: ModelSettings) -> None:
        self._opening = (weights, settings)
        self._child: subprocess.Popen[bytes] | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._failure: BackendError | None = None

    def generate(self, prompts: Sequence[Prompt]) -> Replies:
        unanswered = dict.fromkeys(range(len(prompts)))
        try:
            for index, reply in self._call("generate", prompts):
                del unanswered[index]
                yield index, reply
        except BackendError as error:
            yield from ((index, error) for index in unanswered)

    def preview(self, prompt: Prompt) -> Preview:
        (preview,) = self._call("preview", [prompt])
        return cast(Preview, preview)

    def _call(self, method: str, prompts: Sequence[Prompt]) -> Iterator[Any]:
        """Stream what a method of the child's `Decoder` yields."""
        if self._failure:
            raise self._failure
        try:
            child = self._child or self._start()
            _send(child, (method, prompts))
            while (item := pickle.load(cast(IO[bytes], child.stdout))) is not None:
                if isinstance(item, InputError | BackendError):
                    raise item
                yield item
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self._failure = BackendError(self._cause_of_death())
            raise self._failure from None
        except BaseException as error:
            if isinstance(error, BackendError):
                self._failure = error
            self._stop()  # it is in the middle of a batch that nobody will read
            raise

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps modules in the user's folder from shadowing the libraries.
        command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[3])]
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_ENVIRONMENT | os.environ,
        )
        _send(self._child, self._opening)
        return self._child

    def _cause_of_death(self) -> str:
        assert self._child
        code = self._child.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        last = next(filter(_NATIVE_ABORT.search, lines), lines[-1] if lines else "").strip()
        if code >= 0:
            return f"The model's process failed: {last}"
        if code == -signal.SIGKILL:
            return "The model's process was killed, most often for lack of memory. Lower --batch or -n."
        return f"The model's process crashed ({signal.Signals(-code).name}). {last}".strip()

    def _stop(self) -> None:
        if self._child:
            with suppress(BrokenPipeError), self._child as child:
                child.kill()
            self._child = None

    def close(self) -> None:
        self._stop()
        self._log.close()


def _send(child: subprocess.Popen[bytes], message: object) -> None:
    assert child.stdin
    pickle.dump(message, child.stdin)
    child.stdin.flush()


def serve() -> None:
    """The child process's main loop: it loads the model and answers the parent's requests."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print must stay out of the pipe
    requests: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_listen, args=(os.dup(0), requests), daemon=True).start()
    # On Windows, a library that looks at the standard input as it loads would wait for that thread's read.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(item: object) -> None:
        pickle.dump(item, replies)
        replies.flush()

    opening, decoder = requests.get(), None
    while True:
        method, prompts = requests.get()
        try:
            decoder = decoder or load(*opening)
            for item in getattr(decoder, method)(prompts):
                send(item)
        except Exception as error:
            send(error if isinstance(error, InputError) else _failure(error))
        send(None)


def _listen(descriptor: int, requests: SimpleQueue[Any]) -> None:
    """Queue the parent's requests. When the parent ends and the pipe closes, exit, even during a batch."""
    with os.fdopen(descriptor, "rb") as pipe:
        try:
            while True:
                requests.put(pickle.load(pipe))
        finally:
            os._exit(1)


def _failure(error: Exception) -> BackendError:
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(":.")
    if "memory" in cause.lower():
        return BackendError(f"The model ran out of memory ({cause}). Lower --batch or -n.")
    return BackendError(f"The model's process failed: {cause}.")
