"""`backtest()` and `cutoff backtest`, from the table to the folder."""

import csv
import json
import re
from pathlib import Path

import pytest

from benchmarks.backtest_simulation import MODELS, model_of, simulate, write_table
from cutoff_tests import BackendError, InputError, Strategy, ask, backtest, evaluate
from cutoff_tests.backtesting.findings import find
from cutoff_tests.cases.forecasts import BUILT_IN_TABLE, read_forecasts
from cutoff_tests.cli import main
from tests.running import scripted

SAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "forecasts.csv"
WORLD = simulate(MODELS["Memoriser up to a date"], 0, 120)
memoriser = model_of(WORLD)
honest = model_of(simulate(MODELS["Skilled and honest"], 0))


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text('[tool.cutoff]\ncache-dir = "cache"\nstrategy = ["sr", "strike"]\n')
    return write_table(WORLD, Path("table.csv"))


def rows_in(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines(keepends=True)))


@pytest.mark.parametrize("name", ["Skilled, and remembers a third of the rows", "Coin flip"])
def test_real_prompts_give_the_findings_of_the_simulation(name):
    world = simulate(MODELS[name], 3)
    result, found = (
        backtest(write_table(world, Path("a.csv")), model=model_of(world)),
        find(world.answered, 0.1),
    )
    for field in ("verdict", "accuracy", "base_rate", "inflation", "safe_from"):
        assert getattr(result, field) == getattr(found, field)


def test_the_command_saves_its_findings_and_exits_1_on_hindsight(capsys):
    assert main(["backtest", "table.csv", f"--model=python:{__name__}:memoriser", "--out", "out"]) == 1
    summary, rows = json.loads(Path("out/backtest.json").read_text()), rows_in("out/rows.csv")
    low, high = summary["intervals"]["inflation"]
    assert (summary["verdict"], summary["rows"], summary["strategy"]) == ("hindsight", 120, "direct")
    assert low < WORLD.inflation < high
    assert str(WORLD.last_remembered) < summary["safe_from"]
    assert summary["accuracy"] == pytest.approx(sum(row["right"] == "yes" for row in rows) / 120)
    assert [row["remembered"] for row in rows] == ["yes"] * 72 + ["no"] * 48
    safe = sum(row["date"] >= summary["safe_from"] for row in rows)
    assert [row["safe"] for row in rows] == ["no"] * (120 - safe) + ["yes"] * safe
    assert f"Safe from: {summary['safe_from']}, which is {safe} of 120 rows" in capsys.readouterr().out
    assert Path("out/report.html").read_text("utf-8").count("<svg") == 2
    assert len(Path("out/replies.jsonl").read_text().splitlines()) == 3 * 120 + 2 * 40
    assert not Path("out/running.json").exists()


def test_only_none_found_is_green(capsys):
    command = ["backtest", f"--model=python:{__name__}:honest", "a.csv"]
    write_table(simulate(MODELS["Skilled and honest"], 0), Path("a.csv"))
    assert main(command) == 0
    Path("a.csv").write_text("".join(Path("a.csv").read_text().splitlines(keepends=True)[:31]))
    assert main(command) == 3
    assert re.search(r"It would take about [\d,]+ rows", capsys.readouterr().out)


def test_no_hidden_prompt_has_a_name_or_a_rows_date_and_they_are_asked_first(table):
    log = []
    backtest(table, model=model_of(WORLD, log), strategy=Strategy(name="mine", system="It is {{ date }}."))
    assert {prompt.messages[0].content for prompt in log[:120]} == {"It is 2026-01-01."}
    assert not any("Firm" in scripted.text_of(prompt) for prompt in log[:200])
    assert [prompt.cutoff.last_day for prompt in log[200:320]] == [one.row.day for one in WORLD.answered]
    assert {prompt.cutoff for prompt in log[320:]} == {None}


def test_a_leaning_to_the_first_option_earns_nothing_where_the_winner_is_listed_first():
    lines = (f'2020-01-01,"Who will win, Ann{n} or Bo{n}?",Ann{n}\n' for n in range(400))
    Path("a.csv").write_text("date,question,outcome\n" + "".join(lines))
    result = backtest("a.csv", model=lambda prompt: "A")
    assert (result.verdict, result.base_rate, result.inflation.value) == ("none found", 0.5, 0)
    assert result.accuracy.low < 0.5 < result.accuracy.high


def knowing(path, sees_through=False):
    """Remembers each row by its date and wording, and with `sees_through` names whatever is hidden."""
    rows = read_forecasts(path).rows

    def model(prompt):
        text = prompt.messages[-1].content
        for row in rows:
            dated = f"{row.day.day} {row.day:%B %Y}" in text
            if (
                dated
                and row.question.split(". ")[-1] in text
                and set(row.options) == set(prompt.form.options)
            ):
                return scripted.say(prompt, row.outcome.text)
        if sees_through and "is [name 1]?" in text:
            return "The Fed" if "rates" in text else "The World Cup"
        return (*prompt.form.choices, "unknown")[0]

    return model


def test_with_no_table_the_built_in_one_is_asked():
    result = backtest(model=knowing(BUILT_IN_TABLE))
    assert (result.verdict, result.safe_from, result.accuracy.value > 0.97) == ("hindsight", None, True)


def test_the_sample_and_a_model_that_names_what_was_hidden():
    result = backtest(SAMPLE, model=knowing(SAMPLE, sees_through=True), out="out")
    assert (result.verdict, result.accuracy.value, result.recognised) == ("hindsight", 1, True)
    assert "The model can tell what was hidden" in Path("out/report.html").read_text("utf-8")


def test_outcomes_that_are_names():
    lines = (f"2020-01-01,Who will win race {n} at Downs?,Ann Moss{n}\n" for n in range(30))
    Path("a.csv").write_text("date,question,outcome\n" + "".join(lines))

    def model(prompt):
        found = re.search(r"race (\d+) at Downs", prompt.messages[-1].content)
        return f"Moss{found[1]}" if found else "unknown"

    assert backtest("a.csv", model=model).verdict == "hindsight"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("again", [{"resume": "out"}, {"table": "table.csv", "out": "out"}])
def test_no_reply_is_paid_for_twice(failure, again):
    log, broken = [], [True]

    def model(prompt):
        if broken and len(log) >= 150:
            raise failure
        return model_of(WORLD, log)(prompt)

    with pytest.raises((KeyboardInterrupt, BackendError)) as raised:
        backtest("table.csv", model=model, out="out")
    assert failure is KeyboardInterrupt or re.search(
        r"290 of 440 .* line \d+: .* --resume out", str(raised.value)
    )
    assert not Path("out/backtest.json").exists()
    broken.clear()
    assert (backtest(model=model, **again).verdict, len(log)) == ("hindsight", 440)


def test_a_folder_keeps_what_is_not_a_backtests(table):
    evaluate(scripted.ideal, cases="events", strategy="direct", out="run")
    backtest(table, model=memoriser, out="out")
    Path("mine").mkdir()
    Path("mine/rows.csv").write_text("mine")
    for options in ({"out": "run"}, {"out": "mine"}, {"resume": "run"}):
        with pytest.raises(InputError):
            backtest(table, model=memoriser, **options)
    with pytest.raises(InputError, match="no run that"):
        evaluate(scripted.ideal, cases="events", strategy="direct", out="out")
    with pytest.raises(InputError, match="overwrite the table"):
        backtest("out/rows.csv", model=memoriser, out="out")
    assert Path("mine/rows.csv").read_text() == "mine"


def test_an_option_of_runs_is_refused(table):
    with pytest.raises(InputError, match="--baseline is not an option of a backtest"):
        backtest(table, model=memoriser, baseline="x")


def test_text_from_the_table_and_the_model_stays_text(capsys):
    Path("<b>.csv").write_text('date,question,outcome,\x1b[2J<i>\n2020-01-01,"=1+1 <script> who?",@Ann,x\n')
    assert main(["backtest", "<b>.csv", f"--model=python:{__name__}:hostile", "--out=out"]) == 3
    [row], page = rows_in("out/rows.csv"), Path("out/report.html").read_text("utf-8")
    assert (row["question"][:2], row["outcome"], row["answer"][:2]) == ("'=", "'@Ann", "'=")
    assert not re.search(
        r"<b>|<i>|<script>|\x1b", page + capsys.readouterr().out.replace("<b>", "").replace("<i>", "")
    )


def hostile(prompt):
    return "Answer: =SUM(A1)"


def undated(prompt):
    return "B" if prompt.form.options else "Yes"


@pytest.mark.parametrize(
    ("question", "turns"),
    [("Will it open?", 1), ("It was sold. Is it going to open?", 1), ("Has Will Smith won?", 3)],
)
def test_ask_strikes_todays_answer_only_where_the_question_is_no_forecast(question, turns):
    log = []
    ask(question, 2010, model=lambda prompt: log.append(prompt) or ("Yes" if prompt.form else "In 2022."))
    assert len(log) == turns


def test_ask_takes_a_table(capsys):
    command = ["ask", str(SAMPLE), f"--model=python:{__name__}:undated"]
    assert main([*command, "--out", "answers.csv"]) == main([*command, "--out", "answers.csv"]) == 0
    rows = rows_in("answers.csv")
    assert [rows[0][name] for name in ("line", "date", "answer")] == ["2", "2008-09-12", "Yes"]
    assert len(rows) == 30
    Path("a.csv").write_text("id,date,question,options\nq1,2020,Who will win?,Ann|Bo\n")
    capsys.readouterr()
    assert main(["ask", "a.csv", command[2]]) == 0
    assert '"2","q1","2020-12-31","Who will win?","Bo"' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Who leads it?"], "Give --as-of"),
        (["table.csv", "--as-of=2020"], "Leave out --as-of"),
        (["table.csv", "--out=table.csv"], "would overwrite the table"),
        ([str(SAMPLE), "--out=table.csv"], "so it was kept"),
    ],
)
def test_ask_refuses(arguments, message, capsys):
    assert main(["ask", *arguments, f"--model=python:{__name__}:undated"]) == 4
    assert message in capsys.readouterr().err


def evasive(prompt):
    return "No" if len(prompt.messages) > 2 else "Forecasts are hard, and it could go either way."


def test_rows_that_cannot_tell_are_not_called_safe_and_forced_answers_are_counted(capsys):
    write_table(simulate(MODELS["Coin flip"], 0, 6), Path("few.csv"))
    Path("few.csv").write_text(Path("few.csv").read_text().replace(",No", ",Yes"))
    assert main(["backtest", "few.csv", f"--model=python:{__name__}:evasive", "--out=out"]) == 3
    text = " ".join(capsys.readouterr().out.split())
    assert "Safe from: unknown." in text
    assert "which may be a mere guess: as of its date 100.0%" in text
    assert {row["safe"] for row in rows_in("out/rows.csv")} == {"unknown"}


def test_other_commands_say_that_a_table_or_folder_belongs_to_a_backtest(capsys):
    backtest("table.csv", model=memoriser, out="out")
    assert [main(["check", "table.csv"]), main(["report", "out"])] == [4, 4]
    text = "".join(capsys.readouterr())
    assert "Give it to `cutoff backtest`" in text
    assert "holds a backtest, not a run" in text


def test_a_missing_column_names_those_that_could_be_renamed():
    Path("a.csv").write_text("Day asked,question,outcome\n2016-01-01,Will it rain?,Yes\n")
    with pytest.raises(InputError, match=r"'date' is missing. Add it, or rename one of 'day.asked'"):
        backtest("a.csv", model=memoriser)
