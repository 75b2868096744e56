"""The body of a chat request, how it gives way to a server that refuses part of it, and the response."""

import re
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from cutoff_tests.backends.server.client import Fault
from cutoff_tests.backends.templates import SYSTEM_MOVED, without_system
from cutoff_tests.core.prompts import Prompt, Reply
from cutoff_tests.reading.answers import is_failure
from cutoff_tests.reading.thinking import split_thinking

# A model's own sampling defaults apply to whatever a request leaves out. llama-server and vLLM
# each have a name of their own for the repetition penalty.
_PENALTIES = MappingProxyType(
    {"frequency_penalty": 0, "presence_penalty": 0, "repeat_penalty": 1.0, "repetition_penalty": 1.0}
)
_OPTIONAL = frozenset({*_PENALTIES, "chat_template_kwargs", "reasoning_effort"})
_DATE_VARIABLES = (
    "date_string",
    "current_date",
    "conversation_start_date",
    "knowledge_cutoff",
    "cutoff_date",
)
_NOTES = MappingProxyType(
    {
        "temperature": "The server refuses a temperature of 0, so its replies may vary.",
        "chat_template_kwargs": "The server refuses chat_template_kwargs, so its template ran as shipped.",
    }
)
_NO_SYSTEM = re.compile(
    r"(system|developer)\W{1,3}(role|message|prompt|instruction)|role\b.{0,60}\bsystem|roles must alternate",
    re.I,
)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|max_model_len|(prompt|input) is too long"
    r"|too many (input )?tokens|input token count|tokens \+ `max_new_tokens`",
    re.I,
)


def too_long(fault: Fault) -> bool:
    return fault.status in (200, 400, 413, 422, 500) and bool(_TOO_LONG.search(fault.detail))


@dataclass(frozen=True, slots=True)
class Dialect:
    """What to send. It starts with all that could matter, and loses what the server refuses."""

    model: str | None
    thinking: bool
    keep_dates: bool
    refused: frozenset[str] = frozenset()
    can_skip_thinking: bool = True
    takes_system: bool = True

    @property
    def adjustments(self) -> tuple[str, ...]:
        notes = tuple(note for name, note in _NOTES.items() if name in self.refused)
        return notes if self.takes_system else (*notes, SYSTEM_MOVED)

    def body(self, prompt: Prompt, budget: int) -> dict[str, Any]:
        messages = prompt.messages if self.takes_system else without_system(prompt.messages)
        dates = {} if self.keep_dates else dict.fromkeys(_DATE_VARIABLES, "not given")
        fields = {
            "model": self.model,
            "messages": [message._asdict() for message in messages],
            "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens": budget,
            "temperature": 0,
            "reasoning_effort": "medium" if self.thinking else "none" if self.can_skip_thinking else "low",
            "chat_template_kwargs": {"enable_thinking": self.thinking, "thinking": self.thinking, **dates},
            **_PENALTIES,
        }
        return {
            name: value for name, value in fields.items() if name not in self.refused and value is not None
        }

    def after(self, fault: Fault) -> "Dialect | None":
        """The next thing to try after a refusal, if there is one. Each step only gives more up."""
        if self.takes_system and fault.status in (200, 400, 422, 500) and _NO_SYSTEM.search(fault.detail):
            return replace(self, takes_system=False)
        if fault.status not in (400, 422):
            return None
        named = set(re.findall(r"\w+", fault.detail.lower())) - self.refused
        if "reasoning_effort" in named and self.can_skip_thinking and not self.thinking:
            return replace(self, can_skip_thinking=False)
        # Optional fields go first, as an error may quote the whole request. Some errors name no field.
        refused = named & _OPTIONAL or named & {"max_tokens", "temperature"} or _OPTIONAL - self.refused
        return replace(self, refused=self.refused | refused) if refused else None


class _Part(BaseModel):
    text: str = ""
    thinking: "str | list[_Part]" = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    content: str
    reasoning: str
    """Thinking that came in a field of its own."""
    hidden_thinking: bool
    cut_off: bool
    refused: bool
    prompt_tokens: int
    tokens: int

    @property
    def thought(self) -> bool:
        reply = self.reply(opened=False)
        return bool(reply.thinking) or reply.truncated == "thinking" or self.hidden_thinking

    @property
    def opened(self) -> bool:
        """Whether it closes thinking that it never opened: the opening tag was in the prompt."""
        thinking = split_thinking(self.content)[0].strip()
        return bool(thinking) and self.content.lstrip().startswith(thinking)

    def reply(self, opened: bool) -> Reply:
        """`opened` says that this server's replies start inside thinking, with no tag."""
        tagged, visible, unfinished, _ = split_thinking(self.content, opened=opened and self.cut_off)
        truncated: Literal["reply", "thinking"] | None = "reply" if self.cut_off else None
        if unfinished or (self.cut_off and not visible.strip()):
            truncated = "thinking"
        thinking = "\n".join(filter(None, (self.reasoning.strip(), tagged)))
        return Reply(
            visible,
            thinking,
            truncated=truncated,
            refused=self.refused,
            prompt_tokens=self.prompt_tokens,
            tokens=self.tokens,
        )


def _text(content: str | list[_Part]) -> str:
    return content if isinstance(content, str) else "".join(part.text for part in content)


def read_completion(url: str, data: Any, question: str) -> Completion:
    try:
        response = _Response.model_validate(data)
    except ValidationError:
        raise Fault(url, f"not a chat completion: {data}", 200) from None
    message, reason = response.choices[0].message, response.choices[0].finish_reason
    parts = message.content if isinstance(message.content, list) else []
    reasoning = message.reasoning_content or message.reasoning or "".join(_text(p.thinking) for p in parts)
    content = _text(message.content or message.refusal or "")
    refused = bool(message.refusal) or reason == "refusal"
    explained = not content.strip() and (refused or reasoning or reason == "length")
    if reason in ("error", "abort", "content_filter", "insufficient_system_resource") or (
        is_failure(content, question) and not explained
    ):
        raise Fault(url, f"no usable content (finish_reason {reason}) {content}", 200)
    usage = response.usage or _Usage()
    return Completion(
        content=content,
        reasoning=reasoning,
        hidden_thinking=bool((usage.completion_tokens_details or _Details()).reasoning_tokens),
        cut_off=reason == "length" and not split_thinking(content).ended,
        refused=refused,
        prompt_tokens=usage.prompt_tokens or 0,
        tokens=usage.completion_tokens or 0,
    )
