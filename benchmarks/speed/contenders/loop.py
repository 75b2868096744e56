"""llama-cpp-python's `create_chat_completion`, one trial at a time. It keeps the last prompt's prefix."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from llama_cpp import Llama

from benchmarks.speed.job import WARM_UP, Job, Work
from benchmarks.speed.serving import CONTEXT, reply_of
from cutoff_tests.core.prompts import Prompt, Reply


@contextmanager
def ready(job: Job) -> Iterator[Work]:
    threads = {"n_threads": job.threads, "n_threads_batch": job.threads}
    with closing(Llama(str(job.weights), n_ctx=CONTEXT, verbose=False, **threads)) as model:
        model.chat_handler = partial(model._chat_handlers["chat_template.default"], enable_thinking=False)

        def ask(prompt: Prompt) -> Reply:
            return reply_of(
                model.create_chat_completion(prompt.chat, temperature=0, max_tokens=prompt.max_tokens)
            )

        ask(WARM_UP)
        yield lambda: [ask(prompt) for prompt in job.prompts]
