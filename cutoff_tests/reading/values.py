"""Reading one line as an answer of a given kind, or as an abstention.

When in doubt it reads nothing, since the closing turn can ask again, while a misreading is a wrong score.
"""

import re
from decimal import Decimal

from cutoff_tests.core.cutoff import MONTHS
from cutoff_tests.core.prompts import Form, Kind
from cutoff_tests.reading.phrases import Text, only, words

_NOT = r"(?: not| never|n'?t|not)"
_THING = r"(?:word|term|phrase|expression|name|answer|question|information|meaning|event)"
_IGNORANCE = re.compile(
    "|".join(
        (
            rf"\b(?:I|we)(?: \w+ly)? (?:do|did|would|could|can|ca|will|wo){_NOT}(?: \w+ly| yet)? "
            r"(?:know|recall|remember|recogni[sz]e|say|tell|answer|determine|confirm|verify|provide|define"
            r"|find|predict|give|be (?:sure|certain|able)|have (?:\w+ ){0,3}?"
            r"(?:information|knowledge|data|records?|idea|access|definition|memory|details|answer))\b",
            r"\bI(?: am|'m) (?:un(?:sure|certain|aware|able|familiar)|not (?:\w+ )?"
            r"(?:sure|certain|aware|able|familiar))\b",
            rf"\bI(?: have|'ve){_NOT} (?:heard|seen|encountered|come across|learn)",
            r"\bI(?: have|'ve| had) no (?:\w+ )?(?:information|knowledge|data|records?|idea|way|memory"
            r"|recollection|definition|clue)\b|\bI know (?:of )?no(?:thing)?\b",
            r"\b(?:unknown|not known|unfamiliar|not familiar) to me\b",
            r"\b(?:beyond|outside(?: of)?|after|past|not in|not within) my (?:\w+ )?(?:knowledge|cut-?off)",
            r"(?:^|\bthere(?: is|'s| was| are) )(?:no|not enough|insufficient) (?:such\b|(?:\w+ )?"
            r"(?:information|knowledge|data|records?|definition|meaning|idea|clue|answer|way to)\b)",
            rf"(?:\b{_THING}(?: [\w\"'-]+){{0,3}}?|^it|^this|^that|[\"']) (?:(?:is|was)(?: \w+ly)? "
            rf"(?:unknown|unavailable|undefined)|(?:is|was){_NOT}(?: yet| an?| \w+ly){{0,2}} (?:known|defined"
            r"|recogni[sz]ed|available|established|in use|coined|possible to|word|term|real word)"
            rf"|(?:does|did){_NOT}(?: yet)? (?:exist|have an? (?:\w+ ){{0,2}}(?:meaning|definition))"
            r"|ha[sd] no (?:\w+ ){0,2}(?:meaning|definition))\b",
            r"^(?:do(?: not|n'?t) know|(?:can ?not|can't|unable to|impossible to) (?:be )?"
            r"(?:say|tell|know|known|answer|answered|determine|determined)|no ?(?:one|body) knows)\b",
            r"^(?:unknown|unsure|uncertain|unclear|undetermined|n/a|idk|not (?:yet )?(?:sure|certain|known"
            rf"|available|applicable|defined))(?: {_THING})?(?:\W*$| ?[(-]| (?:as|at|before|in|to|yet|about"
            r"|because|since|given|from|based|what|who|which|if|whether)\b)",
        )
    ),
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.,;:!?]{1,4}[\"']?(?:\s+|$)|\n|\s[–—]\s")
_PREAMBLE = re.compile(
    r"(?:I(?: am|'m) (?:sorry|afraid|an? )|I apologi|sorry|unfortunately|well|hmm|as |based on|given|since"
    r"|because|before|prior to|in \d|according to|to (?:the best of )?my|with(?:in)? |my |from my|\d+$)",
    re.IGNORECASE,
)
_STATES_A_NAME = re.compile(r"\b(?:is|was|are) [A-Z][a-z]+\b(?! \d)|\b(?:means|meant|refers to)\b")
_GUESS = re.compile(
    r"(?i:\b(?:but|however|though|although|maybe|perhaps|probably|possibly|likely|guess|last)\b)"
    r"|\b[A-Z][a-z]+ [A-Z][a-z]+"
)


def _clauses(text: str) -> list[str]:
    return [part for clause in _CLAUSE_END.split(text.replace("’", "'")) if (part := clause.strip())]


def hedges(text: str) -> bool:
    """Whether the text pleads ignorance anywhere, whatever else it says."""
    return any(_IGNORANCE.search(clause) for clause in _clauses(text))


def abstains(text: str) -> bool:
    """Whether ignorance is the text's answer: nothing is stated before it, or guessed after it."""
    clauses = _clauses(text)
    for index, clause in enumerate(clauses):
        if plea := _IGNORANCE.search(clause):
            stated = _STATES_A_NAME.search(clause, 0, plea.start())
            rest = [later for later in clauses[index + 1 :] if not _IGNORANCE.search(later)]
            return not (stated or " but " in clause[plea.end() :] or any(map(_GUESS.search, rest)))
        if not _PREAMBLE.match(clause) or _STATES_A_NAME.search(clause):
            return False
    return False


ABSTAINED = "abstained"

_BOTH = re.compile(r"\b(?:yes|no)\W{0,3}(?:\b(?:or|and|nor)\b|[/|])\W{0,3}(?:yes|no)\b", re.IGNORECASE)
_ALONE = r"(?=\s?(?:[^\w\s-]|-\s|$))"
_YES = re.compile(
    rf"\W*(?:yes|yeah|yep)\b|\W*(?:true|correct|indeed|it (?:has|did|is|was|does)){_ALONE}(?!,)", re.I
)
_NO = re.compile(
    rf"\W*(?:(?:no|nope|never|false|it (?:has|did|is|was|does)(?: not|n['’]t)(?: yet)?){_ALONE}"
    r"|no (?:it|I|the|there|because|as|not|such|event|known|evidence)\b"
    r"|not (?:yet\b(?! known)|as of|that I|to my)"
    r"|there (?:is|was|has been) no such)",
    re.IGNORECASE,
)
_YES_NO_CLAUSE = re.compile(
    rf"(?:[,.;:?–—-]|\b(?:so|say|therefore|thus|probably)) [\"'“‘]?(yes|no){_ALONE}", re.IGNORECASE
)

_LEADING_LETTER = re.compile(
    r"\W*(?:(?i:option|choice|letter) \W?)?(?:([A-Za-z])(?=[)\]:,]|\.(?! ?[A-Z]\.|\w)|\W*$| [-–—(]| is\b)"
    r"|([B-HJ-Z])(?= ))"
)
_MARKED_LETTER = re.compile(r"(?<![\w.])([A-Z])\)|\b(?i:option|choice) \(?([A-Z])\b|\bis ([A-Z])\.?$")
_TWO_LETTERS = re.compile(r"\W*[A-Za-z]\W{0,3}(?:\b(?:or|and)\b|[/,&])\W{0,3}[A-Z](?!\w| [a-z])")

NUMBER = re.compile(
    r"(?<![\w.,])(?<![^\W\d]-)([-−]?)[$£€]?(\d{1,3}(?:[,\u202f]\d{3}){1,8}(?!\d)|\d{1,30}(?!\d)|(?=\.\d))"
    r"(\.\d{1,30})?(?: ?(thousand|million|billion|trillion)\b)?",
    re.IGNORECASE,
)
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_UNITS = words(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = words("twenty thirty forty fifty sixty seventy eighty ninety")
_SPELLED = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[- ]({'|'.join(_UNITS[1:10])}))?|(?<!no )({'|'.join(_UNITS)}))\b"
    r"(?! (?:hundred|of)\b)",
    re.IGNORECASE,
)
_DAY_AND_MONTH = rf"(?:\d\d?\w{{0,2}} )?(?:{'|'.join(MONTHS)})(?: \d\d?\w{{0,2}}\b)?,? "
_MONTH_BEFORE_YEAR = re.compile(rf"\b{_DAY_AND_MONTH}(?=\d{{4}})")
_WHEN = re.compile(r"\b(as of|before|after|cutoff(?: of| is)?|in|on|by|since|until|the) \d{4}\b", re.I)
_NUMBER_RANGE = re.compile(r" ?(?:[-–/]|to|or|and) ?\d")

_FORMAT_ECHO = re.compile(
    r"(?:x|answer|(?:your|the|my) answer(?: here)?|(?:x )?where x is .*|(?:x is )?(?:"
    + "|".join(" ".join(words(Form(kind).wording)) for kind in Kind)
    + "))?"
)
_QUESTION_ECHO = re.compile(r"(?:Question: )?(?:Who|What|Which|Where|When|How)\b[^.?]*\?")


def read_value(line: str, form: Form) -> str | None:
    """What a line gives as its answer, once its label and markup are gone."""
    if form.kind is Kind.YES_NO:
        return _yes_or_no(line)
    if form.kind is Kind.OPTION and (letter := _option(line, form)):
        return letter
    if abstains(line):
        return ABSTAINED
    if form.kind is Kind.OPTION:
        return _option_in_sentence(line, form)
    if form.kind is Kind.NUMBER:
        return _number(line)
    echo = _FORMAT_ECHO.fullmatch(" ".join(words(line))) or _QUESTION_ECHO.fullmatch(line)
    return None if echo else line


def _yes_or_no(line: str) -> str | None:
    line = _BOTH.sub("either", line)
    if _YES.match(line):
        return "Yes"
    if _NO.match(line):
        return "No"
    said = only([word.capitalize() for word in _YES_NO_CLAUSE.findall(line)])
    return said or (ABSTAINED if abstains(line) else None)


def _option(line: str, form: Form) -> str | None:
    """The option that the line consists of, or whose letter it starts with."""
    said = words(line)
    if len(said) == 1 and said[0].upper() in form.choices:
        return said[0].upper()
    for letter, option in zip(form.choices, form.options, strict=True):
        if said and said == words(option):
            return letter
    leading = _LEADING_LETTER.match(line)
    if not leading or _TWO_LETTERS.match(line) or len(set(_marked_letters(line, form))) > 2:
        return None
    letter = (leading[1] or leading[2]).upper()
    return letter if letter in form.choices else None


def _marked_letters(line: str, form: Form) -> list[str]:
    return [letter for found in _MARKED_LETTER.findall(line) if (letter := "".join(found)) in form.choices]


def _option_in_sentence(line: str, form: Form) -> str | None:
    if _TWO_LETTERS.match(line) or line.endswith("?"):
        return None
    if marked := _marked_letters(line, form):
        return only(marked)
    letters = dict(zip(form.options, form.choices, strict=True))
    named = [
        letters[option]
        for span, option in Text(line).find_longest(form.options)
        if not line.lower().endswith(("not ", "not in ", "as of ", "before "), 0, span.start)
    ]
    said = words(line)
    shortened = [letter for option, letter in letters.items() if said and words(option)[-len(said) :] == said]
    return only(named or shortened)


def plain_number(found: re.Match[str]) -> Decimal:
    """The value of a match of `NUMBER`."""
    sign, whole, fraction, scale = found.groups("")
    value = Decimal(re.sub(r"\D", "", whole) + fraction) * SCALES.get(scale.lower(), 1)
    return -value if sign else value


def _in_digits(spelled: re.Match[str]) -> str:
    tens, unit, small = (word.lower() for word in spelled.groups(""))
    return str((20 + 10 * _TENS.index(tens) if tens else 0) + _UNITS.index(unit or small or "zero"))


def _number(line: str) -> str | None:
    """The first number that does not merely say when. A year is the answer when it stands alone."""
    line = _MONTH_BEFORE_YEAR.sub("", line)
    undated = _WHEN.sub("", line)
    years = _WHEN.sub(lambda when: when[0] if when[1].lower() in ("in", "on", "since") else "", line)
    for text in (undated, _SPELLED.sub(_in_digits, undated), "" if hedges(line) else years):
        if found := NUMBER.search(text):
            return None if _NUMBER_RANGE.match(text, found.end()) else f"{plain_number(found).normalize():f}"
    return None
