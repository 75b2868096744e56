"""Inspect AI driving llama-server, with no scorer and no display."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser

from benchmarks.speed.job import WARM_UP, Job, Work
from benchmarks.speed.serving import serve
from cutoff_tests.core.prompts import Prompt, Reply

_MESSAGES = {"system": ChatMessageSystem, "user": ChatMessageUser}


@contextmanager
def ready(job: Job) -> Iterator[Work]:
    with serve(job) as client, tempfile.TemporaryDirectory() as logs:
        _evaluate([WARM_UP], str(client.base_url), logs)
        yield lambda: _evaluate(job.prompts, str(client.base_url), logs)


def _evaluate(prompts: Sequence[Prompt], url: str, logs: str) -> list[Reply]:
    samples = [Sample([_MESSAGES[role](content=text) for role, text in p.messages]) for p in prompts]
    (log,) = inspect_ai.eval(
        inspect_ai.Task(samples),
        model="openai-api/local/model",
        model_base_url=url,
        model_args={"api_key": "none"},
        temperature=0,
        max_tokens=prompts[0].max_tokens,
        log_dir=logs,
        display="none",
    )
    if log.error:
        raise RuntimeError(f"Inspect AI failed: {log.error.message}")
    return [Reply(s.output.completion, tokens=s.output.usage.output_tokens) for s in log.samples]
