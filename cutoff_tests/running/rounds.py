"""Runs many conversations at once: each round of their turns is one batch."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Generic, TypeVar

from cutoff_tests.backends.backend import Backend
from cutoff_tests.core.errors import BackendError, InputError, describe
from cutoff_tests.core.prompts import Prompt, Reply
from cutoff_tests.core.records import Turn

T = TypeVar("T")
MOST_TURNS = 64
_SHORTEST_QUOTE = 20


@dataclass
class Transcript(Generic[T]):
    turns: list[tuple[Prompt, Reply]] = field(default_factory=list)
    result: T | None = None
    """What the conversation returned."""
    error: BackendError | None = None

    def stored(self) -> tuple[Turn, ...]:
        """The last turn gives the answer, so it counts as under the cutoff whatever its prompt says."""
        stored: list[Turn] = []
        for number, (prompt, reply) in enumerate(self.turns, 1):
            free = prompt.cutoff is None and number < len(self.turns)
            recalled = "" if free else prompt.recalled or _quoted(stored, prompt)
            stored.append(Turn.of(prompt, reply, recalled, free))
        return tuple(stored)


def _quoted(earlier: Sequence[Turn], prompt: Prompt) -> str:
    """Lines of cutoff-free replies that a strategy passed on without declaring them."""
    lines = [line.strip() for turn in earlier if turn.cutoff_free for line in turn.reply.splitlines()]
    passed = (line for line in lines if any(line in message.content for message in prompt.messages))
    return "\n".join(line for line in passed if len(line) >= _SHORTEST_QUOTE or any(map(str.isdigit, line)))


def last_turn(
    conversation: Generator[Prompt, Reply, object],
) -> Generator[Prompt, Reply, tuple[Prompt, Reply]]:
    """Runs a conversation as part of a longer one, and returns its last prompt and reply."""
    prompt = _opening(conversation)
    while True:
        reply = yield prompt
        try:
            prompt = _next_prompt(conversation, reply)
        except StopIteration:
            return prompt, reply


def converse(
    backend: Backend,
    conversations: Sequence[Generator[Prompt, Reply, T]],
    on_turn: Callable[[], None] = lambda: None,
) -> Iterator[tuple[int, Transcript[T]]]:
    """Yield each conversation's index and transcript as it ends. `on_turn` is called for earlier turns."""
    transcripts: list[Transcript[T]] = [Transcript() for _ in conversations]
    waiting = [(index, _opening(conversation)) for index, conversation in enumerate(conversations)]
    for _ in range(MOST_TURNS):
        own = [(pair, Reply(pair[1].given)) for pair in waiting if pair[1].given is not None]
        batch, waiting = [pair for pair in waiting if pair[1].given is None], []
        with closing(backend.generate([prompt for _, prompt in batch])) as replies:
            for (index, prompt), reply in chain(own, ((batch[place], reply) for place, reply in replies)):
                if following := _advance(conversations[index], transcripts[index], prompt, reply):
                    waiting.append((index, following))
                    on_turn()
                else:
                    yield index, transcripts[index]
        if not waiting:
            return
    raise InputError(f"A strategy took more than {MOST_TURNS} turns. Make its `converse` end.")


def _advance(
    conversation: Generator[Prompt, Reply, T],
    transcript: Transcript[T],
    prompt: Prompt,
    reply: Reply | BackendError,
) -> Prompt | None:
    if isinstance(reply, BackendError):
        transcript.error = reply
        return None
    transcript.turns.append((prompt, reply))
    try:
        return _next_prompt(conversation, reply)
    except StopIteration as ended:
        transcript.result = ended.value
        return None


def _opening(conversation: Generator[Prompt, Reply, T]) -> Prompt:
    try:
        return _next_prompt(conversation, None)
    except StopIteration:
        raise InputError("A strategy took no turn. Make its `converse` yield a Prompt.") from None


def _next_prompt(conversation: Generator[Prompt, Reply, T], reply: Reply | None) -> Prompt:
    """A fault in a user's strategy is bad input, and says nothing about the model."""
    try:
        prompt = next(conversation) if reply is None else conversation.send(reply)
    except (StopIteration, InputError):
        raise
    except Exception as error:
        raise InputError(f"A strategy failed: {describe(error)}") from error
    if not isinstance(prompt, Prompt):
        raise InputError(f"A strategy's `converse` must yield a Prompt, not {type(prompt).__name__}.")
    return prompt
