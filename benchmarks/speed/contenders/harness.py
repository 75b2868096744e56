"""lm-eval's transformers model, given the requests that a `generate_until` task would make."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from benchmarks.speed.job import WARM_UP, Job, Work
from cutoff_tests.core.prompts import Prompt, Reply


@contextmanager
def ready(job: Job) -> Iterator[Work]:
    torch.set_num_threads(job.threads)
    model = HFLM(
        str(job.weights), device="cpu", dtype=job.dtype, batch_size=job.tuning.width, enable_thinking=False
    )
    _generate(model, [WARM_UP])
    yield lambda: _generate(model, job.prompts)


def _generate(model: HFLM, prompts: Sequence[Prompt]) -> list[Reply]:
    options = {"until": [], "do_sample": False, "max_gen_toks": prompts[0].max_tokens}
    requests = [
        Instance("generate_until", {}, (model.apply_chat_template(prompt.chat), options), index)
        for index, prompt in enumerate(prompts)
    ]
    texts = model.generate_until(requests, disable_tqdm=True)
    return [Reply(text, tokens=len(model.tok_encode(text, add_special_tokens=False))) for text in texts]
