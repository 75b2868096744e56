"""Starts llama-server for a job, on this machine alone, and reads chat completions."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx2 as httpx

from benchmarks.artifacts import llama_tool
from benchmarks.speed.job import Job
from cutoff_tests.core.prompts import Reply

CONTEXT = 512
"""Tokens for one sequence."""
DEFAULT_SLOTS = 4
"""What llama-server chooses by itself."""


@contextmanager
def serve(job: Job) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [llama_tool("llama-server"), "-m", job.weights, "--host", "127.0.0.1", "--port", str(port)]
    unlimited = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen([*command, *_options(job).split()], stdout=log, stderr=log) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}/v1", timeout=None, limits=unlimited, trust_env=False
        ) as client,
    ):
        try:
            while not _healthy(client):
                if server.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"llama-server ended:\n{log.read()[-2000:]}")
                time.sleep(0.05)
            yield client
        finally:
            server.kill()


def _options(job: Job) -> str:
    options = f"--threads {job.threads} --reasoning off"
    if tuning := job.tuning:
        options += f" --parallel {tuning.width} --ctx-size {tuning.width * CONTEXT}"
        options += f" --flash-attn {tuning.flash}"
        options += " --kv-unified" if tuning.kv == "unified" else " --no-kv-unified"
        options += " --no-repack" if tuning.repack == "off" else ""
        # Each slot then holds the prefix that it needs, so saving prompts elsewhere would only cost.
        options += " --cache-ram 0" if job.sorted_by_prefix else ""
    return options


def _healthy(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("health").is_success
    return False


def reply_of(completion: Mapping[str, Any]) -> Reply:
    usage = completion["usage"]
    if usage["total_tokens"] >= CONTEXT:
        raise RuntimeError(f"A trial needs more than {CONTEXT} tokens. Raise CONTEXT.")
    return Reply(completion["choices"][0]["message"]["content"], tokens=usage["completion_tokens"])
