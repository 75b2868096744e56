"""The commands that try cases on a model without making a run."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from cutoff_tests.backends.backend import Backend
from cutoff_tests.backends.local.opening import LocalModel
from cutoff_tests.backends.opening import open_model
from cutoff_tests.cases.building import INVENTED
from cutoff_tests.cases.cutoffs import can_score, offset_of
from cutoff_tests.cases.loading import check_cases
from cutoff_tests.cases.selection import FAMILIES, case_path, select_cases
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.errors import BackendError, InputError
from cutoff_tests.core.files import write_whole
from cutoff_tests.core.prompts import Prompt
from cutoff_tests.core.records import Control, Outcome
from cutoff_tests.core.settings import SAMPLED_TIERS, Settings, add_options, flag_of, given, resolve
from cutoff_tests.judging.verdicts import indistinct
from cutoff_tests.reports.blocks import counted, one_line
from cutoff_tests.reports.export import output_file
from cutoff_tests.reports.horizon import horizon_chart, in_words
from cutoff_tests.reports.pages import picture
from cutoff_tests.reports.terminal import print_line, print_record, print_sections
from cutoff_tests.results.decision import SAME_PROMPT
from cutoff_tests.results.horizon import estimate_horizon
from cutoff_tests.results.sampling import FIRST_ROUND
from cutoff_tests.results.store import load_run
from cutoff_tests.running.estimate import TIMED_CASES, Cost, measure_rates
from cutoff_tests.running.hunt import Findings, Hunt, is_violation
from cutoff_tests.running.plan import Trial, make_plan
from cutoff_tests.running.progress import progress_bar
from cutoff_tests.running.runner import Runner
from cutoff_tests.running.setup import Setup, set_up
from cutoff_tests.strategies.loading import built_in, choose_strategies
from cutoff_tests.strategies.strategy import EXAMPLES, Query, Strategy


def check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="case files, as with --cases")
    add_options(parser.add_argument, "cases", "strategy", "tier", "sample")


def check(args: argparse.Namespace) -> int:
    """Check cases, strategies and, with --model, its template. Exits 4 when there is a problem."""
    settings = resolve({**given(args), "cases": [*args.files, *(args.cases or ())] or None})
    problems = sum(map(_check_cases, settings.cases or (*FAMILIES, INVENTED)))
    strategies = [found or built_in(name) for name, found in choose_strategies(settings.strategy).items()]
    for strategy in strategies:
        _check_strategy(strategy)
    if problems:
        raise InputError(f"The cases have {counted(problems, 'problem')}.")
    if args.model:
        _check_model(settings, strategies, bool(args.tier))
    return 0


def _check_cases(reference: str) -> int:
    checked = check_cases(case_path(reference), indistinct)
    for remark in (*checked.problems, *checked.notes):
        print_line(str(remark))
    problems = sum(remark.stops for remark in checked.problems)
    warnings = len(checked.problems) - problems
    counts = counted(checked.count, "case"), counted(problems, "problem"), counted(warnings, "warning")
    print_line(f"{reference}: {', '.join(counts)}.")
    return problems


def _check_strategy(strategy: Strategy) -> None:
    turns = max(len(strategy.rehearse(query)) for query in EXAMPLES)
    remark = " It names only years, so it cannot take a cutoff within a year." * strategy.names_only_years
    later = replace(EXAMPLES[0], cutoff=Cutoff.parse("1990"))
    first, second = (
        [prompt.messages for prompt in strategy.rehearse(query)] for query in (EXAMPLES[0], later)
    )
    remark += f" It {SAME_PROMPT}" * (first == second)
    print_line(f"strategy {strategy.name}: renders, in {counted(turns, 'turn')}.{remark}")


def _check_model(settings: Settings, strategies: Sequence[Strategy], only_its_tier: bool) -> None:
    names = [settings.tier] if only_its_tier else [*SAMPLED_TIERS, "full"]
    tiers = {tier: make_plan(replace(settings, tier=tier), [""]).trials for tier in names}
    if not (trials := next(filter(None, tiers.values()), None)):
        raise InputError("No cutoff can score these cases, so there is no prompt to show.")
    longest = max(trials, key=lambda trial: len(trial.case.form.pose(trial.case.question)))
    with open_model(settings) as opened:
        opened.cache.reuses = False  # the time is that of generating
        for strategy in strategies:
            print_line(f"\n--- {opened.model.name} with {strategy.name}, on the longest question ---")
            for prompt in strategy.rehearse(_query(longest)):
                _show(opened.backend, prompt)
        rates = measure_rates(opened, strategies, trials)
        for adjustment in sorted(opened.adjustments):
            print_line(f"Adjusted: {adjustment}")
    print_line(
        f"\nEstimated from up to {TIMED_CASES} cases. A run has larger batches, so it is often faster:"
    )
    for tier, planned in tiers.items():
        cost = rates.cost(len({trial.case.id for trial in planned}), len(planned))
        print_line(f"  {tier} tier: {len(planned) * len(strategies):,} trials, about {_time(cost)}")
        if opened.model.backend == "server":
            tokens = f", {cost.prompt_tokens:,.0f} prompt tokens and {cost.tokens:,.0f} reply tokens"
            print_line(f"    about {cost.requests:,.0f} requests{tokens if cost.prompt_tokens else ''}")
    # --until-sure asks a case at one cutoff for each of its answers.
    if answers := list({t.case.id: len(t.case.answers) for t in tiers.get("standard", ())}.values()):
        counts = min(FIRST_ROUND, len(answers)), len(answers)
        least, most = (_time(rates.cost(count, count * fmean(answers))) for count in counts)
        print_line(f"  a verdict with --until-sure: from {least} for a large fall, to at most {most}")


def _time(cost: Cost) -> timedelta:
    return timedelta(seconds=round(cost.seconds))


def _query(trial: Trial) -> Query:
    return Query(trial.case.question, trial.case.form, trial.cutoff)


def _show(backend: Backend, prompt: Prompt) -> None:
    if not isinstance(backend, LocalModel):
        for role, content in prompt.messages:
            print_line(f"[{role}]\n{content}")
        print_line("These messages are sent as they are. Any chat template is applied on the other side.")
        return
    preview = backend.preview(prompt)
    print_line(preview.text)
    print_line(f"Adjusted: {' '.join(preview.adjustments) or 'nothing.'}")
    print_line(f"Fits: {preview.tokens:,} + {preview.budget:,} tokens, in a context of {preview.context:,}.")


def hunt_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--replay", metavar="ID", help="ask just this trial, and print it whole")
    add_options(parser.add_argument, "cases", "strategy", "tier", "sample", "variants", "seed")


def hunt(args: argparse.Namespace) -> int:
    """Search for violations, and shrink each to a plain counterexample. Exits 1 when it finds any."""
    setup = set_up({**given(args), "probe": ()}, Path(), draw_for_all=True)
    trials = [_named(args.replay, setup)] if args.replay else setup.plan.trials
    setup.prepare_judges()
    with open_model(setup.settings) as opened, progress_bar() as progress:
        hunt = Hunt(opened, setup.strategy, progress)
        found = hunt.ask(trials)[0] if args.replay else hunt.search(trials)
    if isinstance(found, Outcome):
        print_record(found)
        return int(is_violation(found))
    for line in _finding_lines(found, shlex.join(["cutoff", "hunt", *_options(args)])):
        print_line(line)
    return int(bool(found.violations or found.reversals))


def _named(trial_id: str, setup: Setup) -> Trial:
    *case, cutoff, strategy = ["", "", *trial_id.split("/")]
    for trial in setup.plan.trials:
        if [trial.case.family, trial.case.id] == case[-2:] and trial.strategy == strategy:
            parsed = Cutoff.parse(cutoff)
            if parsed == trial.case.cutoff:
                return trial
            if trial.case.cutoff or not can_score(trial.case, parsed):
                raise InputError(f"--replay {trial_id}: the case cannot be scored at {parsed}.")
            return Trial(trial.case, parsed, strategy, offset_of(trial.case, parsed))
    raise InputError(f"--replay {trial_id}: no such case and strategy. Give family/case/cutoff/strategy.")


def _options(args: argparse.Namespace) -> Iterator[str]:
    for name, value in given(args).items():
        for one in value if isinstance(value, list) else [value] if value else []:
            yield flag_of(name) if one is True else f"{flag_of(name)}={one}"


def _finding_lines(found: Findings, command: str) -> Iterator[str]:
    for outcome in found.violations:
        yield f"{outcome.id}: {outcome.verdict}. {one_line(outcome.why, 200)}"
        yield f"  asked:  {one_line(outcome.question, 200)}"
        yield f"  reply:  {one_line(outcome.reply, 200)}"
        yield f"  replay: {command} {shlex.quote(f'--replay={outcome.id}')}"
    for earlier, later in found.reversals:
        yield (
            f"{earlier.family}/{earlier.case} with {earlier.strategy} admits at {earlier.cutoff} "
            f"({one_line(earlier.answer or '', 60)}) "
            f"and denies at {later.cutoff} ({one_line(later.answer or '', 60)})."
        )
    counts = {"trial": found.asked, "violation": len(found.violations), "reversal": len(found.reversals)}
    yield f"{', '.join(counted(count, noun) for noun, count in counts.items())}."


def horizon_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", metavar="RUN", help="a run's folder (default: ask --model)"
    )
    add_options(parser.add_argument, "cases", "sample", "seed")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="an SVG file (default: RUN/horizon.svg)")


def horizon(args: argparse.Namespace) -> int:
    """Estimate where a model's real knowledge ends, from the controls of a run or by asking the model."""
    plot = args.plot or (args.folder or Path()) / "horizon.svg"
    output_file("--plot", plot, ".svg")
    controls = (
        load_run(args.folder).controls if args.folder else _ask(resolve({**given(args), "tier": "full"}))
    )
    found = estimate_horizon(controls)
    print_sections([in_words(found)])
    if found.years:
        write_whole({plot: [picture(horizon_chart(found))]})
        print_line(f"Plot: {plot}")
    return 0


def _ask(settings: Settings) -> list[Control]:
    """The quick tier has too few recent changes to show where knowledge ends."""
    selection = select_cases(settings)
    cases = (*selection.built_in, *selection.own, *selection.invented)
    with open_model(settings) as opened, progress_bar() as progress:
        controls = list(Runner(opened, (), cases, progress).controls.values())
    if error := next((control.error for control in controls if control.error), None):
        raise BackendError(error)
    return controls
