import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from banditd.policies import Experiment
from banditd.simulation.runs import simulate
from banditd.simulation.scenario import Scenario
from banditd.simulation.traffic import Traffic
from banditd.stats.speed_guard import speeds_differ
from banditd.stats.table import DAY, HOUR, Measure
from harness.builders import REVENUE, experiment
from harness.clusters import cluster_winners
from harness.servers import BANDITD, ROOT


def run(scenario, runs=50, **keys):
    arms = list("abcd"[: len(scenario.rates)])
    return simulate(Experiment(**experiment(arms=arms, **keys)), scenario, runs, seed=1)


def evenly_split(scenario, runs):
    traffic = Traffic(scenario, Measure(DAY), runs, np.random.default_rng(1))
    while traffic.now < scenario.seconds:
        traffic.run_period(
            np.full((runs, 2), 0.5), min(traffic.next_period_end(), scenario.seconds)
        )
    return traffic.table()


def test_rewards_arrive_with_their_delay_and_only_within_the_window():
    table = evenly_split(Scenario([0.2, 0.2], 100_000, 3, delay=[0, DAY]), runs=20)
    assert table.all_units.ravel().tolist() == [100_000] * 20
    mature = table.keeping(table.mature)
    rates = mature.conversions.sum((0, 1)) / mature.units.sum((0, 1))
    assert rates == approx([0.2, 0.2 * (1 - np.exp(-1))], rel=0.01)
    assert table.conversions[:, -1, 1].sum() < 0.05 * table.conversions[:, -1, 0].sum()


def test_the_speed_guard_trips_only_when_speeds_differ():
    same = Scenario([0.04, 0.06], 40_000, 3, delay=4 * HOUR, drift=0.4)
    assert speeds_differ(evenly_split(same, 200)).mean() <= 0.01
    assert speeds_differ(evenly_split(replace(same, delay=[2 * HOUR, 8 * HOUR]), 200)).all()


def test_a_best_arm_that_converts_slowly_is_still_found(monkeypatch):
    slow_best = Scenario([0.05, 0.07], 60_000, 8, delay=[1 * HOUR, 12 * HOUR])
    earn = {"name": "thompson", "goal": "earn"}
    guarded = run(slow_best, policy=earn)
    assert guarded.guard_tripped.all()
    assert not guarded.wrong_winner.any()
    monkeypatch.setattr("banditd.policies.allocation.speeds_differ", lambda table: False)
    assert guarded.regret.mean() < 0.75 * run(slow_best, policy=earn).regret.mean()


def test_an_even_split_loses_what_arithmetic_says():
    found = run(Scenario([0.04, 0.06], 20_000, 2), policy="fixed")
    assert (found.regret.mean(), found.rewards.mean()) == approx((200, 1000), rel=0.01)
    assert found.gain[:, -1].mean() == approx(0, abs=1)


def test_a_sum_counts_for_no_more_than_its_max():
    scenario = Scenario([0.5, 0.5], 40_000, 1, value=80)
    values = np.minimum(80 * np.random.default_rng(1).lognormal(-0.5, 1, 10**6), 100)
    found = run(scenario, runs=2, policy="fixed", metrics=[REVENUE])
    assert found.rewards == approx(20_000 * values.mean(), rel=0.01)


def test_an_arm_added_midway_is_found_and_a_reversal_is_followed():
    added = run(Scenario([0.05, 0.04, 0.08], 40_000, 6, added_on_day={2: 3}))
    reversed_ = run(Scenario([0.04, 0.08], 100_000, 20, rates_from_day={4: [0.08, 0.04]}))
    for found, users in ((added, 40_000), (reversed_, 100_000)):
        assert np.diff(found.on_best_arm.mean(axis=0))[-1] / (users / 100) > 0.7


@pytest.mark.parametrize("policy", ["thompson", "epsilon_greedy", "softmax", "ucb1", "fixed"])
def test_equal_arms_rarely_give_a_winner_despite_peeking(policy):
    equal = Scenario([0.1, 0.1], 10_000, 3, delay=3 * HOUR, drift=0.4, launch_boost=1)
    assert run(equal, runs=250, policy=policy).wrong_winner.mean() <= 0.05


def test_no_verdict_comes_before_min_duration():
    found = run(Scenario([0.02, 0.1], 10_000, 5), min_duration="4d", policy="fixed")
    assert found.seconds_to_winner == approx(4 * DAY + HOUR / 2, abs=HOUR / 2)
    assert found.seconds_to_ship == approx(found.seconds_to_winner)


@pytest.mark.parametrize(("clusters", "slots"), [(10, 1), (40, 1), (10, 96)])
def test_few_clusters_rarely_give_a_false_winner(clusters, slots):
    assert cluster_winners(clusters, slots, lift=0, spread=1, runs=1000, seed=1) <= 0.05


def test_a_switchback_finds_a_real_lift():
    assert cluster_winners(10, 168, lift=0.3, spread=0.1, runs=200, seed=1) > 0.9


def test_a_harmful_arm_is_stopped_early_and_a_harmless_one_is_not():
    metrics = ["click", {"name": "leave", "better": "lower", "guardrail": 0.1}]
    world = Scenario([0.1, 0.13, 0.1], 40_000, 14, other_rates={"leave": [0.01, 0.03, 0.01]})
    found = run(world, runs=20, metrics=metrics)
    assert found.stopped.mean(axis=0).tolist() == [0, 1, 0]
    assert np.median(found.units[:, 1]) < 10_000
    assert not found.right_ship_at_last.any()


def command(arguments):
    return subprocess.run([BANDITD, "simulate", *arguments.split()], capture_output=True, text=True)


def test_the_command_compares_policies_and_plots_them(tmp_path):
    options = "--rates 2%,0.08 --users 8000 --days 3 --delay 1h --drift 0.2 --runs 20"
    options += " --policy fixed --policy thompson:goal=earn,estimator=beta"
    output = command(f"{options} --json --plot {tmp_path}/p.png").stdout
    fixed, thompson = json.loads(output)["policies"]
    assert thompson["policy"] == "thompson:goal=earn,estimator=beta"
    assert thompson["regret"] < fixed["regret"] / 5
    assert thompson["best_arm_share"] > 0.9
    assert (fixed["winner_rate"], fixed["wrong_winner_rate"]) == (1, 0)
    assert 8000 / 3 < fixed["median_users_to_winner"] < 8000
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert f"{fixed['median_users_to_winner']:,}" in command(options).stdout


def test_the_days_needed_are_those_of_the_textbook_for_a_planned_end():
    options = "--rates 10%,15% --users 700 --days 7 --policy fixed --power 80% --runs 250 --json"
    (planned,), (open_ended,) = (
        json.loads(command(f"{options} {end}").stdout)["policies"] for end in ("--end", "")
    )
    users = 4 * 0.125 * 0.875 * ((1.88 + 0.84) / 0.05) ** 2
    assert planned["days_needed"] == approx(users / 100 + 1.5, abs=2)
    assert open_ended["days_needed"] > 1.5 * planned["days_needed"]
    assert planned["ship_rate"] > open_ended["ship_rate"] + 0.2
    assert planned["wrong_ship_rate"] == 0


def test_the_command_takes_an_experiment_from_a_config():
    config = f"--config {ROOT}/examples/banditd.yaml --experiment product-page"
    (found,) = json.loads(command(f"{config} --rates 1,0,0 --users 2000 --runs 20 --json").stdout)[
        "policies"
    ]
    assert found["best_arm_share"] == approx(0.1, abs=0.01)  # the best arm is pinned


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--rates 4,5", "--rates needs two or more rates from 0 to 1"),
        ("--rates .1,.2 --policy ucb", "'ucb' is not one of"),
        ("--rates .1,.2 --policy softmax:heat=1", "heat is not a known key"),
        ("--rates .1,.2 --delay 6", "--delay must be a whole number with a unit"),
        ("--rates .1,.2 --window soon", "--window must be a whole number with a unit"),
        ("--rates .1,.2 --drift nan", "--drift"),
        ("--rates .1,.2 --power 80", "--power needs a share"),
        ("--rates .1,.2 --metric leave=1%,2%", "--metric needs another metric"),
        ("--rates .1,.2 --users 10000000000 --days 730 --runs 100000", "This would take about"),
        ("units --users 1000000 --runs 20000", "the limit is an hour"),
        ("--json units", "Put the options after 'units'"),
        ("--rates .1,.2 --plot nowhere/p.png", "folder that exists"),
    ],
)
def test_the_command_names_a_wrong_option(arguments, cause):
    result = command(arguments)
    assert result.returncode != 0
    assert cause in result.stderr


def test_the_defaults_of_units_reproduce_the_published_rows():
    rows = json.loads(command("units --json").stdout)["designs"]
    ranges = [(0.99, 1, 193, 207), (0.86, 0.95, 135, 147), (0.99, 1, 193, 208)]
    for row, (least, most, smallest, largest) in zip(rows, ranges, strict=True):
        assert least <= row["detection_rate"] <= most
        assert smallest <= row["effect_bps"] <= largest


def test_session_metrics_inflate_false_positives_only_when_randomized_users_differ():
    rows = json.loads(command("units --aa --users 2000 --runs 600 --json").stdout)["designs"]
    rates = {tuple(row.values())[:3]: row["false_positive_rate"] for row in rows}
    assert rates.pop(("user", "session", "a lot")) > 0.1
    del rates["user", "session", "somewhat"]
    assert max(rates.values()) < 0.08
