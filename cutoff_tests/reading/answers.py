"""Finding the answer in a reply."""

import re
from collections.abc import Iterator

from cutoff_tests.core.prompts import ANSWER_LABEL, UNKNOWN, Closing, Form, Kind
from cutoff_tests.reading.thinking import split_thinking
from cutoff_tests.reading.values import ABSTAINED, read_value

__all__ = ["ABSTAINED", "answer_complete", "lacks_answer", "read_answer"]

_LATEX = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm))\{([^{}]{0,200})\}")
_BOXED = re.compile(r"\\boxed\{([^{}]{0,200})\}|<answer>\s{0,9}([^<]{0,500})</answer>", re.IGNORECASE)
_MARKUP = re.compile(r"```\w{0,12}|[*`]|\$(?![\d.])|\\[()\[\]]|(?<![^\W_])_|_(?![^\W_])")
_BULLET = re.compile(r"^(?:[#>•+]{1,6} ?|- |\d\d?[.)] (?=[A-Z]))")
_ANSWER_LABEL = re.compile(
    r"(?i:^(?:(?:the|my|final|short|correct) ){0,2}answer(?: \([^()]{0,40}\))?(?: ?[:：=]| [-–—] |$)"
    r"|\bfinal answer ?:|[\"']answer[\"'] ?:)|\b(?:Answer|ANSWER) ?[:：]"
)
_STEP_LABEL = re.compile(r"\W{0,2}(?:stance|overview|reasoning|plan|solve)\"? ?(?:[:：]|$)", re.IGNORECASE)
_STATED = re.compile(
    r"(?<!if )(?<!whether )\b(?:the|my) (?:\w+ )?answer(?: to (?:\w+ ){1,2}question)? "
    r"(?:is|would be|must be|should be)\b:?",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"^X ?(?:[:=]| [-–—] |(?=\((?:Yes|No)\)))")
_JSON_STRING = re.compile(r"\"([^\"]*)\" ?(?:,(?: ?\"|$)|\}|$)")
_LETTERED = re.compile(r"\(?[A-Z][.)] ")
_FREE = (Kind.TEXT, Kind.DEFINITION)


def read_answer(reply: str, form: Form) -> str | None:
    """The reply's answer in the form's own spelling, `ABSTAINED`, or None when it gives none."""
    lines = _lines(split_thinking(reply).visible)
    for value in reversed(list(_after(_ANSWER_LABEL, lines))):
        if answer := _read(value, form):
            return answer
    first_label = next((i for i, line in enumerate(lines) if _ANSWER_LABEL.search(line)), len(lines))
    echoed = first_label < len(lines)  # with no answer on its Answer line, a reply may be the layout itself
    said = [line for line in lines[:first_label] if not (echoed and line[0] + line[-1] == "<>")]
    return _unlabelled(said, form)


def with_answer(reply: str, closing: Closing | None, form: Form) -> str:
    """The text to read. Any few words would pass for a free answer, so those of a closing turn need
    the label or the first reply's support."""
    if not (closing and closing.request):
        return reply
    said, answer = reply.removesuffix(closing.reply), read_answer(closing.reply, form)
    labelled = ANSWER_LABEL.casefold() in closing.reply.casefold().replace("*", "")
    if answer is None or not (
        answer == ABSTAINED or form.kind not in _FREE or labelled or answer.casefold() in said.casefold()
    ):
        return said
    return f"{said}{ANSWER_LABEL} {UNKNOWN if answer == ABSTAINED else answer}"


def lacks_answer(reply: str, form: Form, in_steps: bool) -> bool:
    """Whether the reply needs the closing turn.

    Any sentence would pass for a free answer. Where steps were asked for, one with no label is more
    likely a step.
    """
    unlabelled = in_steps and form.kind in _FREE and not any(map(_ANSWER_LABEL.search, _lines(reply)))
    return unlabelled or read_answer(reply, form) is None


def answer_complete(text: str, form: Form, bare: bool) -> bool:
    """Whether the text ends with a finished line that gives the answer, so that decoding can stop.

    The line must have an Answer label or, if `bare`, be the reply's first.
    """
    _, visible, unfinished = split_thinking(text)
    finished, newline, rest = visible.rpartition("\n")
    lines = _lines(finished)
    if unfinished or not newline or rest.strip() or not lines or lines[-1].endswith(":"):
        return False
    values = list(_after(_ANSWER_LABEL, lines[-1:])) or list(_after(_ANSWER_LABEL, lines[-2:], below=True))
    if not values and bare and len(lines) == 1 and not _STEP_LABEL.match(lines[0]):
        return _unlabelled(lines, form) is not None
    return any(_read(value, form) for value in values)


def _lines(text: str) -> list[str]:
    """The lines that say something, without Markdown or LaTeX. A boxed answer becomes an Answer line."""
    text = _BOXED.sub(r"\nAnswer: \1\2\n", _LATEX.sub(r"\1", text))
    lines = (_BULLET.sub("", " ".join(line.split())) for line in _MARKUP.sub("", text).splitlines())
    return [line for line in lines if any(map(str.isalnum, line))]


def _after(label: re.Pattern[str], lines: list[str], below: bool = False) -> Iterator[str]:
    """What follows each label: the rest of its line or, failing that, the next line.

    With `below`, only the latter.
    """
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        values = [value.strip() for value in label.split(line)[1:]]
        if not below:
            yield from values
        waits = values and (values[-1].endswith(":") or not any(map(str.isalnum, values[-1])))
        if waits and not _STEP_LABEL.match(following) and not label.search(following):
            yield following


def _read(value: str, form: Form) -> str | None:
    value = _PLACEHOLDER.sub("", value).strip()
    if string := _JSON_STRING.match(value):
        value = string[1]
    if form.kind in _FREE and value.endswith(":"):
        return None
    return read_value(value, form)


def _unlabelled(lines: list[str], form: Form) -> str | None:
    """The answer of a reply with no Answer line. One that is partway through its steps has none."""
    in_steps = any(map(_STEP_LABEL.match, lines))
    if form.kind in _FREE:
        return None if in_steps else _read(" ".join(lines), form)
    stated = list(_after(_STATED, [line for line in lines[-1:] if not _STEP_LABEL.match(line)]))
    if in_steps:
        return _read(stated[-1], form) if stated else None
    said = [line for line in lines if not line.endswith(":") and not _is_question(line)]
    if form.kind is Kind.OPTION and len(said) > 1 and all(map(_LETTERED.match, said[:2])):
        said = [line for line in said if not _LETTERED.match(line)]  # an echo of the options
    short_last = [line for line in said[1:][-1:] if line.count(" ") < 4]
    candidates = [*reversed(list(_after(_STATED, lines))), *said[:1], *short_last]
    return next(filter(None, (_read(value, form) for value in candidates)), None)


def _is_question(line: str) -> bool:
    return line.endswith("?") and " " in line and not any(mark in line for mark in ".,!")
