"""`banditd simulate` and `banditd simulate units`: their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..options import AsJson
from ..terminal import fail

simulate = typer.Typer(invoke_without_command=True)

MAX_SESSIONS = 5_000_000  # of one run, which is in memory at once

Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]


@simulate.callback()
def policies(
    context: typer.Context,
    rates: Annotated[str, Option(help="Each arm's guessed rate: 0.04,0.05 or 4%,5%.")] = "",
    users: Annotated[int, Option(min=1, max=10**10, help="Users in all.")] = 100_000,
    days: Annotated[
        float | None,
        Option(
            min=0.001,
            max=730,
            help="How long they take to come.",
            show_default="14, or until the config's end",
        ),
    ] = None,
    end: Annotated[bool, Option("--end", help="The last day is a planned end.")] = False,
    power: Annotated[
        str | None,
        Option(help="Also find the days until this share of runs ships rightly, such as 80%."),
    ] = None,
    delay: Annotated[str, Option(help="Mean time to convert, such as 6h; or one per arm.")] = "0",
    drift: Annotated[
        float, Option(min=0, max=1, help="Amplitude of a weekly cycle in all rates.")
    ] = 0,
    window: Annotated[
        str | None, Option(help="How long a reward counts.", show_default="1d, or the config's")
    ] = None,
    policy: Annotated[
        list[str] | None,
        Option(help="Repeatable, such as thompson:goal=earn.", show_default="all, or the config's"),
    ] = None,
    config: Annotated[Path | None, Option(help="Take the experiment from this config.")] = None,
    experiment: Annotated[str | None, Option(help="Its name, if the config has several.")] = None,
    value: Annotated[
        float | None,
        Option(min=1e-6, max=1e12, help="If its primary metric is a sum: a reward's mean."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(help="Repeatable: the rates of a metric with a guardrail, as unsubscribe=1%,3%."),
    ] = None,
    runs: Annotated[int, Option(min=1, max=100_000, help="Runs of each policy.")] = 200,
    seed: Seed = 1,
    plot: Annotated[
        Path | None, Option(help="Draw the runs' averages in this PNG, SVG or PDF.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Plan an experiment: what each policy would cost, and how soon it would decide."""
    if context.invoked_subcommand:
        sources = (context.get_parameter_source(name) for name in context.params)
        if any(source and source.name == "COMMANDLINE" for source in sources):
            fail(f"Put the options after '{context.invoked_subcommand}'.")
    else:
        from . import comparing, planning

        days = days or planning.configured_days(config, experiment) or 14
        share = None if power is None else planning.parse_power(power)
        guess = planning.Guess(rates, users, days, delay, drift, value, metric or [])
        candidates = planning.candidates(
            guess, config, experiment, policy or [], window, end, for_power=bool(share)
        )
        scenario = guess.scenario(next(iter(candidates.values())))
        comparing.compare(scenario, candidates, runs, seed, share, plot, as_json)


@simulate.command()
def units(
    users: Annotated[int, Option(min=10, max=1_000_000)] = 10_000,
    sessions: Annotated[float, Option(min=1, max=50, help="A user's mean number.")] = 2,
    rate: Annotated[float, Option(min=1e-4, max=0.99, help="A session's chance to convert.")] = 0.1,
    uplift: Annotated[float, Option(min=0, max=0.5, help="What the treatment adds to it.")] = 0.02,
    carry_over: Annotated[
        float, Option(min=0, max=1, help="The share of the uplift that outlasts a treated session.")
    ] = 1,
    aa: Annotated[bool, Option("--aa", help="No uplift: count false positives.")] = False,
    runs: Annotated[
        int | None, Option(min=1, max=20_000, show_default="250, or 1,000 with --aa")
    ] = None,
    seed: Seed = 1,
    as_json: AsJson = False,
) -> None:
    """Compare randomizing by session and by user."""
    from ...simulation.randomization import Population
    from . import unit_designs

    if rate + uplift > 1:
        fail("--rate and --uplift must add up to 1 or less.")
    if users * sessions > MAX_SESSIONS:
        fail(f"--users times --sessions must be {MAX_SESSIONS:,} or less.")
    population = Population(users, sessions, rate, uplift=uplift, carry_over=carry_over)
    if aa:
        unit_designs.show_false_positives(population, runs or 1_000, seed, as_json)
    else:
        unit_designs.show_power(population, runs or 250, seed, as_json)
