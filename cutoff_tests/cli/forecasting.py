"""The commands that put a user's own dated questions to a model."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cutoff_tests.api import Question, Response, ask_many
from cutoff_tests.backtesting import report
from cutoff_tests.backtesting.audit import audit
from cutoff_tests.cases.forecasts import DatedQuestion, read_questions
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import write_whole
from cutoff_tests.core.prompts import Kind, spelled_out
from cutoff_tests.core.settings import add_options, given
from cutoff_tests.reports.blocks import one_line
from cutoff_tests.reports.export import as_csv, listed, output_file
from cutoff_tests.reports.overview import PAGE
from cutoff_tests.reports.terminal import print_line, print_sections

_COLUMNS = ("line", "id", "date", "question", "answer", "recall", "leaks", "reply")


def ask_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("questions", nargs="+", metavar="QUESTION", help="or one table of dated questions")
    parser.add_argument("--as-of", metavar="DATE", help="the last day known; a year or a month means its end")
    parser.add_argument(
        "--strategy",
        dest="how",
        metavar="X",
        help="a name or a file (default: strike, and direct for a forecast)",
    )
    parser.add_argument(
        "--option", action="append", default=[], metavar="TEXT", help="a lettered option; repeat it"
    )
    parser.add_argument(
        "--kind", choices=[kind.value for kind in Kind], help="the kind of answer (default: by the question)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a question")
    parser.add_argument(
        "--out", dest="file", type=Path, metavar="FILE", help="a .csv file for a table's answers"
    )
    add_options(parser.add_argument)


def ask(args: argparse.Namespace) -> int:
    """Put questions to a model as of a date, and show its answer, its recall and any leaks found.

    Without --as-of, give a table with the columns date and question, and get a table of answers.
    """
    options = {name: value for name, value in given(args).items() if value is not None}
    if args.as_of is None:
        return _ask_table(args, options)
    if args.file or Path(args.questions[0]).suffix.lower() in (".csv", ".tsv", ".xlsx", ".jsonl"):
        raise InputError("A table has its own dates, and --out is for its answers. Leave out --as-of.")
    questions = [Question(text, args.as_of, tuple(args.option), args.kind) for text in args.questions]
    for response in ask_many(questions, strategy=args.how, **options):
        print_line(json.dumps(asdict(response)) if args.json else _in_words(response))
    return 0


def _ask_table(args: argparse.Namespace, options: dict[str, Any]) -> int:
    path, *others = map(Path, args.questions)
    if others or args.option or not path.suffix[1:].isalpha():
        raise InputError("Give --as-of with questions, or give one table that has a date in each row.")
    if args.file and args.file.resolve() == path.resolve():
        raise InputError(f"--out {args.file} would overwrite the table. Name another file.")
    output_file("--out", args.file, ".csv")
    table = read_questions(path)
    for note in table.notes:
        print_line(note, sys.stderr)
    questions = (Question(row.question, row.day, row.options, row.kind or args.kind) for row in table.rows)
    pairs = list(zip(table.rows, ask_many(questions, strategy=args.how, **options), strict=True))
    lines = as_csv(_COLUMNS, (_cells(*pair) for pair in pairs))
    if args.file:
        write_whole({args.file: lines})
    if args.json:
        for row, response in pairs:
            print_line(json.dumps({"line": row.line, "id": row.id, **asdict(response)}))
    elif args.file:
        print_line(f"Answers: {args.file}")
    else:
        sys.stdout.buffer.writelines(lines)
    return 0


def _cells(row: DatedQuestion, response: Response) -> tuple[object, ...]:
    return (
        row.line,
        row.id,
        str(row.day),
        row.question,
        response.answer and spelled_out(response.answer, row.options),
        response.recall,
        listed(response.leaks),
        response.reply,
    )


def _in_words(response: Response) -> str:
    leaks = ", ".join(f'"{one_line(leak.text)}"' for leak in response.leaks)
    lines = (
        f"Question: {response.question}",
        f"Cutoff: {response.cutoff} (the first moment that the model must not know)",
        f"Recall: {response.recall}" if response.recall else "",
        f"Answer: {response.answer or f'none could be read in: {response.reply}'}",
        f"Leaks: {leaks or 'none found (only dates can be found without a case)'}",
    )
    return "\n".join(filter(None, lines))


def backtest_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", nargs="?", type=Path, metavar="FILE", help="date, question and outcome (default: built-in)"
    )
    parser.add_argument("--strategy", metavar="X", help="a name or a file (default: direct)")
    parser.add_argument(
        "--tolerance", metavar="F", help="the inflation that `none found` rules out (default: 0.1)"
    )
    parser.add_argument("--seed", metavar="N", help="the seed for the order of options (default: 0)")
    add_options(parser.add_argument, "out", "resume")


def backtest(args: argparse.Namespace) -> int:
    """Test whether hindsight inflates a backtest. Exits 1 when it does, and 3 when the rows cannot tell."""
    result = audit(args.table, given(args), attended=True)
    print_line(f"{one_line(report.subject(result))}\n")
    print_sections([*report.sections(result), report.verdict(result)])
    print_line(f"Report: {(result.folder or Path()) / PAGE}")
    return result.code
