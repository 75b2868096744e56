"""This project's back end, opened and fed as a run does it, closing turns included."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks.speed.job import WARM_UP, Job, Work
from cutoff_tests.backends.backend import Backend
from cutoff_tests.backends.opening import open_model
from cutoff_tests.core.errors import BackendError
from cutoff_tests.core.prompts import Prompt, Reply
from cutoff_tests.core.settings import ModelSettings
from cutoff_tests.running.runner import WAVE


@contextmanager
def ready(job: Job) -> Iterator[Work]:
    settings = ModelSettings(model=(str(job.weights),), threads=job.threads, device="cpu", no_cache=True)
    with open_model(settings) as opened:
        list(_ask(opened, [WARM_UP]))
        yield lambda: list(_ask(opened, job.prompts))


def _ask(backend: Backend, prompts: Sequence[Prompt]) -> Iterator[Reply]:
    for start in range(0, len(prompts), WAVE):
        for _, reply in sorted(backend.generate(prompts[start : start + WAVE])):
            if isinstance(reply, BackendError):
                raise reply
            yield reply
