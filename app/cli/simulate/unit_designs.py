"""`banditd simulate units`: which designs it compares, and how it shows them."""

from dataclasses import asdict, replace

import numpy as np
import typer

from ...simulation.cost import seconds_to_run_design
from ...simulation.randomization import Design, Population, run_design
from ..terminal import figure, print_json, print_table
from .waiting import announce

# Alpha + beta of the users' rates: the lower, the more they differ.
USERS_DIFFER = {"hardly": 1_000, "somewhat": 5, "a lot": 1}


def _announce(population: Population, runs: int) -> None:
    announce(seconds_to_run_design(population, runs), "lower --runs or --users")


def show_power(population: Population, runs: int, seed: int, as_json: bool) -> None:
    rng, kept = np.random.default_rng(seed), population.carry_over
    designs = ("session", 0.0), ("session", kept), ("user", kept)
    _announce(population, runs * len(designs))
    findings = [
        (
            unit,
            carry_over,
            run_design(replace(population, carry_over=carry_over), Design(unit), runs, rng),
        )
        for unit, carry_over in designs
    ]
    if as_json:
        rows = [{"randomized_by": u, "carry_over": c, **asdict(found)} for u, c, found in findings]
        print_json({"designs": rows})
        return
    print_table(
        ["Randomized by", "Carry-over", "Detected", "Effect, bps"],
        (
            [
                unit,
                f"{carry_over:.0%}",
                f"{found.detection_rate:.0%}",
                figure(found.effect_bps, ".0f"),
            ]
            for unit, carry_over, found in findings
        ),
    )
    typer.echo(
        f"\nThe true effect is {population.uplift * 1e4:.0f} bps. When sessions are randomized, "
        "carry-over\nleaks it into the control, so it looks smaller and is found less often."
    )


def show_false_positives(population: Population, runs: int, seed: int, as_json: bool) -> None:
    rng = np.random.default_rng(seed)
    designs = Design("session"), Design("user"), Design("user", analysed_by="user")
    _announce(population, runs * len(designs) * len(USERS_DIFFER))
    rates = {
        (design, differ): run_design(
            replace(population, uplift=0, alike=alike), design, runs, rng
        ).detection_rate
        for design in designs
        for differ, alike in USERS_DIFFER.items()
    }
    if as_json:
        rows = [
            {**asdict(design), "users_differ": differ, "false_positive_rate": rate}
            for (design, differ), rate in rates.items()
        ]
        print_json({"designs": rows})
        return
    typer.echo("False positives in A/A tests (5% is nominal), when users' rates differ:\n")
    print_table(
        ["Randomized by", "Analysed by", *USERS_DIFFER],
        (
            [each.randomized_by, each.analysed_by, *(f"{rates[each, d]:.1%}" for d in USERS_DIFFER)]
            for each in designs
        ),
        text_columns=2,
    )
    typer.echo("\nOne user's sessions are not independent. Analyse by the unit that you randomize.")
