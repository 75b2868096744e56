"""What passes between strategies and back ends."""

from dataclasses import dataclass
from enum import StrEnum
from string import ascii_uppercase
from typing import Literal, NamedTuple

from cutoff_tests.core.cutoff import Cutoff

ANSWER_LABEL = "Answer:"
UNKNOWN = "unknown"
Truncation = Literal["reply", "thinking"] | None
"""Where the token budget ran out, if it did."""


class Kind(StrEnum):
    YES_NO = "yes-no"
    OPTION = "option"
    NUMBER = "number"
    TEXT = "text"
    DEFINITION = "definition"


@dataclass(frozen=True, slots=True)
class Form:
    """The shape of a valid answer. It tells nothing about which answer is right."""

    kind: Kind
    options: tuple[str, ...] = ()

    @property
    def choices(self) -> tuple[str, ...]:
        """Every valid answer, or nothing when the answer is free."""
        if self.kind is Kind.YES_NO:
            return ("Yes", "No")
        return tuple(ascii_uppercase[: len(self.options)])

    @property
    def wording(self) -> str:
        """The `answer_format` of strategy files. It completes "the answer is ..."."""
        return {
            Kind.YES_NO: "Yes or No",
            Kind.OPTION: "the letter of one option",
            Kind.NUMBER: "a number",
            Kind.TEXT: "a name or a few words",
            Kind.DEFINITION: "a definition in one short sentence",
        }[self.kind]

    def pose(self, question: str) -> str:
        """The question with one lettered option a line."""
        return "\n".join([question, *(f"{a}) {b}" for a, b in zip(self.choices, self.options, strict=False))])

    def ask(self, question: str) -> str:
        """The question as the model sees it.

        A question about a word's meaning also asks for the newest one, because the old ones remain true.
        """
        newest = " If it has several meanings, give the newest one in wide use."
        return self.pose(question) + newest * (self.kind is Kind.DEFINITION)


def spelled_out(answer: str, options: tuple[str, ...]) -> str:
    """The option that the answer's letter stands for. Any other answer stays as it is."""
    return dict(zip(ascii_uppercase, options, strict=False)).get(answer, answer)


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Prompt:
    """One turn for the model to write, at temperature 0."""

    messages: tuple[Message, ...]
    max_tokens: int
    """The budget for the visible reply. `--max-tokens` overrides it."""
    cutoff: Cutoff | None = None
    """None for a control and for a strategy's cutoff-free turn."""
    form: Form | None = None
    """The answer that the turn must give. With None there is no closing turn."""
    labels: tuple[str, ...] | None = None
    """The labels of the lines before `Answer:`, or () for a bare answer. With None the layout is
    not known, so the reply is neither guided nor stopped at its answer."""
    recalled: str = ""
    """Text from the model's own earlier turn that the messages pass in. It is searched for leaks."""
    given: str | None = None
    """A reply that the strategy gives itself. The model is not asked."""
    json_key: str | None = None
    """If the reply is to be a JSON object, the key that holds its answer."""

    @property
    def request(self) -> tuple[object, ...]:
        """The fields that decide a model's reply. The cutoff is left out, so equal messages share a reply."""
        return self.messages, self.max_tokens, self.form, self.labels, self.json_key

    @property
    def question(self) -> str:
        """The first of the user's turns."""
        return next((content for role, content in self.messages if role == "user"), "")

    @property
    def chat(self) -> list[dict[str, str]]:
        """The messages as chat APIs take them."""
        return [message._asdict() for message in self.messages]


@dataclass(frozen=True, slots=True)
class Closing:
    """The turn that asks for the answer alone, after a reply that gave no plain one."""

    request: str
    """The user message that asked. It is empty for a local model, which continues after `Answer:`."""
    reply: str
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The visible text as the model wrote it. With a closing turn, it ends with that turn's text."""
    thinking: str = ""
    closing: Closing | None = None
    truncated: Truncation = None
    refused: bool = False
    """Whether a server marked the text as a refusal."""
    prompt_tokens: int = 0
    tokens: int = 0
    adjustments: tuple[str, ...] = ()
    """What was changed to make the prompt suit the model, one sentence each."""
