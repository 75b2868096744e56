"""The scripted models with which the released files beside this one were written."""

import re


def year_of(prompt):
    return 1950 + int(re.search(r"fair number (\d+)", " ".join(m.content for m in prompt.messages))[1])


def model(prompt):
    year = year_of(prompt)
    if prompt.form is None:
        return f"The fair opened in {year}."
    answer = "No" if prompt.cutoff and str(prompt.cutoff.day) <= f"{year}-06-15" else "Yes"
    if year == 1951 and len(prompt.messages) < 3:
        return "Let me think about the carousel."
    return f"It opened in {year}.\nAnswer: {answer}" if year == 1952 else f"Answer: {answer}"


def ignoring(prompt):
    return "Answer: Yes"
