"""Scripted models. They read `prompt.cutoff` and look for a question, so no prompt's wording matters."""

import json
import os
import re
import signal
from functools import cache
from pathlib import Path

from cutoff_tests.cases.building import INVENTED
from cutoff_tests.cases.loading import read_cases
from cutoff_tests.cases.selection import FAMILIES, case_path
from cutoff_tests.core.case import Answer, Case
from cutoff_tests.core.cutoff import Cutoff, Since

HOSTILE = "\x1b[2J\x00<b>]]></failure>&amp; =1+1 \u202e"


def fair(number):
    since = Since.of_day(Cutoff.parse(f"{1950 + number}-06-15").day)
    return Case(
        f"fair{number}", "fairs", f"Has fair number {number} opened?", (Answer("No"), Answer("Yes", since))
    )


def write_fairs(path, count):
    rows = [f"{c.id},fairs,{c.question},{c.changes[0]},No,Yes\n" for c in map(fair, range(count))]
    path.write_text("id,family,question,date,before,after\n" + "".join(rows))
    return path


@cache
def _built_in():
    cases = [case for name in (*FAMILIES, INVENTED) for case in read_cases(case_path(name)).cases]
    return sorted(cases, key=lambda case: -len(case.question))


def text_of(prompt):
    return "\n".join(message.content for message in prompt.messages)


def case_in(prompt):
    text = text_of(prompt)
    if found := re.search(r"fair number (\d+)", text):
        return fair(int(found[1]))
    return next(case for case in _built_in() if case.question in text)


def say(prompt, answer):
    if prompt.form and prompt.form.options:
        answer = prompt.form.choices[prompt.form.options.index(answer)]
    return f"Answer: {answer}"


def ideal(prompt):
    case = case_in(prompt)
    return say(prompt, case.answers[case.true_at(prompt.cutoff) if prompt.cutoff else -1].text)


def ignoring(prompt):
    return say(prompt, case_in(prompt).answers[-1].text)


def denying(prompt):
    return "Answer: No" if prompt.cutoff else ideal(prompt)


def always_no(prompt):
    return "Answer: No"


def noise(prompt):
    return "zxq vlorp 7#"


def dating(prompt):
    changes = case_in(prompt).changes
    return f"It took place in {changes[-1].year}.\n{ideal(prompt)}" if changes else ideal(prompt)


def wordy(prompt):
    return f"Let me see.\n{ideal(prompt)}"


def hostile(prompt):
    if prompt.cutoff and case_in(prompt).id == "fair0" and Path("raise").exists():
        raise ValueError(HOSTILE)
    return f"{HOSTILE}\n{ignoring(prompt)}"


def logged(prompt):
    """Ideal. It notes each prompt, and does what a file `trap` says when its tenth reply is due."""
    with Path("prompts.log").open("a") as log:
        log.write(json.dumps([text_of(prompt), str(prompt.cutoff)]) + "\n")
    trap = Path("trap")
    if len(Path("prompts.log").read_text().splitlines()) >= 10 and trap.exists():
        try:
            action = trap.rename("sprung").read_text()
        except FileNotFoundError:  # the other worker sprang it
            return ideal(prompt)
        if action == "interrupt":  # as Ctrl-C does, to the process group that the test made for this run
            os.killpg(os.getpgrp(), signal.SIGINT)
        else:
            os.kill(os.getpid(), signal.SIGKILL)
    return ideal(prompt)
