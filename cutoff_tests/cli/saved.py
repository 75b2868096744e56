"""The commands that work on saved runs, with no model."""

import argparse
import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cutoff_tests.backends.opening import OpenModel
from cutoff_tests.cases.selection import load_cases
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import write_whole
from cutoff_tests.core.records import Run
from cutoff_tests.core.settings import Effect, add_options, given, names_with, parse_values, resolve
from cutoff_tests.reports import gate_tables
from cutoff_tests.reports.blocks import Section, counted, lines
from cutoff_tests.reports.export import output_file, scores_csv, trials_csv
from cutoff_tests.reports.leaderboard import leaderboard
from cutoff_tests.reports.overview import PAGE
from cutoff_tests.reports.pages import run_page
from cutoff_tests.reports.terminal import print_line, print_record, print_run, print_sections
from cutoff_tests.reports.trials import find_record, records
from cutoff_tests.results import baseline as baselines
from cutoff_tests.results import gate
from cutoff_tests.results.baseline import load_baseline
from cutoff_tests.results.decision import INVALID, Decision, decision_from
from cutoff_tests.results.files import checked, reading
from cutoff_tests.results.merge import merge as merged_shards
from cutoff_tests.results.store import SUMMARY, load_run, unfinished
from cutoff_tests.running.folder import Conclusion, RunFolder, conclude, publish
from cutoff_tests.running.rescoring import judged_alike, present_cases, rescored, without_opinions
from cutoff_tests.running.second_judge import open_judge

_NOTHING_SELECTED = 5
_GATE_OPTIONS = ("baseline", "tolerance", "min_score")
_JUDGE_OPTIONS = ("judge", "judge_name", "judge_key_env", "device", "threads", "cache_dir", "no_cache")


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="a run's folder")


def _baseline_of(run: Run) -> Run | None:
    return load_baseline(Path(run.settings["baseline"])) if run.settings.get("baseline") else None


def _save(run: Run, out: Path, shards: list[Path], judge: OpenModel | None = None) -> int:
    folder = RunFolder(out, run.settings, _baseline_of(run), shards)
    conclusion = folder.finish(run, judge)
    print_run(*conclusion, folder.path)
    return conclusion.decision.code


def show_arguments(parser: argparse.ArgumentParser) -> None:
    _add_run(parser)
    parser.add_argument(
        "id",
        metavar="ID",
        help="such as events/waterloo/1815/sr-qr, a pytest id, or a part that only one id has",
    )


def show(args: argparse.Namespace) -> int:
    """Print one trial or control whole: every turn, its verdict and why, and the baseline's if it differs."""
    run = load_run(args.folder)
    print_record(record := find_record(run, args.id))
    with suppress(InputError):  # the trial is still worth showing when its baseline has gone
        for former in records(baseline) if (baseline := _baseline_of(run)) else ():
            if former.id == record.id and former.reply != record.reply:
                print_line("\nIn the baseline:")
                print_record(former)
    return 0


def accept_arguments(parser: argparse.ArgumentParser) -> None:
    _add_run(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: baselines/<model name>.jsonl")


def accept(args: argparse.Namespace) -> int:
    """Keep a run as the baseline that later runs are gated against, and print what that changes."""
    run = None if (reason := unfinished(args.folder)) else load_run(args.folder)
    if run is None or baselines.refusals(run):
        print(
            f"{args.folder} cannot be a baseline.",
            *(baselines.refusals(run) if run else [reason]),
            sep="\n",
            file=sys.stderr,
        )
        return INVALID
    path = (args.out or baselines.default_path(run)).expanduser()
    try:
        changes = (
            gate_tables.replaced(*judged_alike(load_baseline(path), without_opinions(run)))
            if path.is_file()
            else []
        )
    except InputError as error:
        changes = [f"The former baseline could not be compared: {error}"]
    baselines.accept(run, path)
    print_sections([Section(f"Changes to {path}", lines(changes))])
    print_line(
        f"Accepted {counted(len(run.outcomes), 'trial')}. Commit the file, and gate with --baseline {path}"
    )
    return 0


def compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "before", type=Path, metavar="A", help="the baseline: a run's folder or an accepted file"
    )
    parser.add_argument("after", type=Path, nargs="?", metavar="B", help="what to test against it")
    parser.add_argument(
        "--strategies", nargs=2, metavar=("X", "Y"), help="test B's strategy Y against A's X; B defaults to A"
    )
    add_options(parser.add_argument, "tolerance", with_model=False)


def compare(args: argparse.Namespace) -> int:
    """Test whether a run, or a strategy, is worse than another.

    Exits 0 if not, 1 if so, 3 if it cannot tell.
    """
    if not (args.after or args.strategies):
        raise InputError("Nothing to compare A with. Give a second run, or --strategies X Y.")
    tolerance = resolve({"tolerance": args.tolerance}).tolerance
    # An invalid run opens too, so that the gate can call the comparison inconclusive.
    runs = [
        load_run(path) if path.is_dir() else load_baseline(path) for path in (args.before, args.after) if path
    ]
    comparison = gate.compare(
        *judged_alike(runs[0], runs[-1]), tolerance, args.strategies and tuple(args.strategies)
    )
    decision = decision_from(comparison)
    headline = gate_tables.winner(comparison) if args.strategies and comparison.pairs else decision.headline
    verdict = Section(headline, lines(decision.reasons or ["No figure fell beyond chance."]))
    print_sections([*gate_tables.sections(comparison), verdict])
    return decision.code


def merge_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=Path, metavar="RUN", help="the folder of each shard")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the merged run's folder")
    add_options(parser.add_argument, *_GATE_OPTIONS, with_model=False)


def merge(args: argparse.Namespace) -> int:
    """Join the shards of a run, then score and gate the whole.

    The gate's options default to the shards' own.
    """
    run = merged_shards(
        [(str(folder), load_run(folder)) for folder in args.shards], parse_values(given(args))
    )
    if not (run.outcomes or run.controls):
        print_line("Nothing was selected in any shard. Check the shards' options.")
        return _NOTHING_SELECTED
    return _save(run, args.out, args.shards)


def rescore_arguments(parser: argparse.ArgumentParser) -> None:
    _add_run(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the result here (default: RUN)")
    parser.add_argument(
        "--cases",
        dest="files",
        action="append",
        default=[],
        metavar="FILE",
        help="where the run's cases are now, if they moved",
    )
    add_options(parser.add_argument, *_GATE_OPTIONS, *_JUDGE_OPTIONS, with_model=False)


def rescore(args: argparse.Namespace) -> int:
    """Judge a saved run's replies again, with the present judges and case files. Exits as the run would."""
    saved = load_run(args.folder)
    cases = present_cases(saved) | {case.id: case for file in args.files for case in load_cases(file)}
    gating = {
        name: value for name, value in parse_values(given(args)).items() if name in names_with(Effect.GATE)
    }
    run = rescored(replace(saved, settings=saved.settings | gating), cases)
    if unknown := [control.case for control in run.controls if not control.definition]:
        if len(unknown) == len(run.controls):
            raise InputError(
                f"{args.folder} does not hold its cases, and no file has them. Name the file with --cases."
            )
        print_line(
            f"Kept as judged: {counted(len(unknown), 'case')} that no file has now, such as {unknown[0]}."
        )
    if stale := [c.case for c in run.controls if c.definition and c.definition != cases.get(c.case)]:
        print_line(
            f"Taken from the run: {counted(len(stale), 'case')} that no file has with the same "
            f"question, such as {stale[0]}."
        )
    pairs = zip(saved.outcomes, run.outcomes, strict=True)
    changed = sum((a.side, a.verdict, bool(a.leaks)) != (b.side, b.verdict, bool(b.leaks)) for a, b in pairs)
    print_line(f"Judged again: {changed:,} of {counted(len(run.outcomes), 'trial')} changed.\n")
    with open_judge(resolve(given(args))) as judge:
        return _save(run, args.out or args.folder, [], judge)


def report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument(
        "--baseline", type=Path, metavar="X", help="compare with this (default: the run's own)"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: RUN/report.html, or leaderboard.html"
    )
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="also write every trial as a row of this file"
    )
    parser.add_argument(
        "--scores",
        type=Path,
        metavar="FILE",
        help="also write every score, with its interval, to this CSV file",
    )


def report(args: argparse.Namespace) -> int:
    """Rebuild a saved run's report, or rank several runs in a leaderboard."""
    folders = list({folder.resolve(): folder for folder in args.folders}.values())
    out = output_file("--out", args.out or (Path("leaderboard.html") if folders[1:] else None), ".html")
    table, figures = output_file("--csv", args.csv, ".csv"), output_file("--scores", args.scores, ".csv")
    if table and figures and table.resolve() == figures.resolve():
        raise InputError("--csv and --scores name the same file. Give each its own.")
    if args.baseline and folders[1:]:
        raise InputError(
            "--baseline goes with one run, and several make a leaderboard. Leave one of them out."
        )
    runs = {str(folder): load_run(folder) for folder in folders}
    if out and folders[1:]:
        board = leaderboard(runs, out.parent)
        write_whole({out: [board.page]})
        print_sections(board.sections)
    else:
        conclusion = _concluded_again(runs[str(folders[0])], folders[0], args.baseline)
        if out:
            write_whole({out: [run_page(*conclusion)]})
        else:
            publish(conclusion, folders[0])
        print_run(*conclusion, None)
        runs = {str(folders[0]): conclusion.run}
    print_line(f"Report: {out or folders[0] / PAGE}")
    if table:
        write_whole({table: trials_csv(runs)})
        print_line(f"Trials: {table}")
    if figures:
        write_whole({figures: scores_csv(runs)})
        print_line(f"Scores: {figures}")
    return 0


def _concluded_again(run: Run, folder: Path, baseline: Path | None) -> Conclusion:
    if baseline:
        return conclude(run, load_baseline(baseline))
    try:
        return conclude(run, _baseline_of(run))
    except InputError:
        # Deciding again with no baseline would turn a failed gate into a pass.
        with reading(folder / SUMMARY, "Give a baseline with --baseline."):
            former = checked(
                Decision, json.loads((folder / SUMMARY).read_bytes())["decision"] | {"comparison": None}
            )
    note = (
        f"This is the verdict saved with the run: its baseline, {run.settings['baseline']}, no longer opens."
    )
    return conclude(run, None)._replace(decision=replace(former, reasons=(*former.reasons, note)))
