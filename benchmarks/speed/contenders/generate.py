"""transformers' `generate`, in batches of prompts of like length, which need the least padding."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.speed.job import WARM_UP, Job, Work
from cutoff_tests.core.prompts import Prompt, Reply


@contextmanager
def ready(job: Job) -> Iterator[Work]:
    torch.set_num_threads(job.threads)
    tokenizer = AutoTokenizer.from_pretrained(job.weights, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(job.weights, dtype=job.dtype)

    def work() -> list[Reply]:
        prompts = sorted(job.prompts, key=lambda p: len(tokenizer.apply_chat_template(p.chat)["input_ids"]))
        width = job.tuning.width
        batches = [prompts[start : start + width] for start in range(0, len(prompts), width)]
        replies = {p: r for b in batches for p, r in zip(b, _generate(model, tokenizer, b), strict=True)}
        return [replies[prompt] for prompt in job.prompts]

    list(_generate(model, tokenizer, [WARM_UP]))
    yield work


def _generate(model: Any, tokenizer: Any, prompts: Sequence[Prompt]) -> Iterator[Reply]:
    inputs = tokenizer.apply_chat_template(
        [prompt.chat for prompt in prompts],
        add_generation_prompt=True,
        enable_thinking=False,
        padding=True,
        return_tensors="pt",
    )
    with torch.inference_mode():
        output = model.generate(**inputs, do_sample=False, max_new_tokens=prompts[0].max_tokens)
    for row in output[:, inputs["input_ids"].shape[1] :].tolist():
        tokens = [token for token in row if token not in (tokenizer.pad_token_id, tokenizer.eos_token_id)]
        yield Reply(tokenizer.decode(tokens), tokens=len(tokens))
