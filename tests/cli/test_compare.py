import json
import os
import pty
import random
import subprocess
from contextlib import suppress

import pytest
from pytest import approx
from typer.testing import CliRunner

from banditd.cli.main import cli
from harness.servers import BANDITD, ROOT

EXAMPLE = ROOT / "examples/sales.csv"  # made up, with 15% more kettles from March 17
WIDE = [line.split(",") for line in EXAMPLE.read_text().splitlines()]
HEADING = ["item", "date", "sold"]
LONG = [[item, row[0], row[n]] for n, item in enumerate(WIDE[0]) if n for row in WIDE[1:]]
KETTLE = "--treated", "kettle", "--from", "2025-03-17"


@pytest.fixture
def run(tmp_path):
    def run(rows, *options):
        (tmp_path / "f.csv").write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
        return CliRunner().invoke(
            cli, ["compare", str(tmp_path / "f.csv"), *options], catch_exceptions=False
        )

    return run


@pytest.fixture
def compare(run):
    def compare(rows, *options):
        answer = run(rows, *(options or KETTLE), "--json")
        assert answer.exit_code == 0, answer.stderr
        return json.loads(answer.stdout)

    return compare


def changed(item, date, value):
    """The long file with one value changed, or with None its row left out."""
    rows = ([*row[:2], value] if row[:2] == [item, date] else row for row in LONG)
    return [HEADING, *(row for row in rows if row[2] is not None)]


def test_the_example_finds_what_was_planted_and_the_guide_shows_it(run, compare):
    options = *KETTLE, "--exclude", "teapot"
    found = compare(WIDE, *options)
    assert 0 < found["low"] < 0.15 < found["high"]
    assert (found["verdict"], found["warnings"], found["controls"]) == ("rose", [], 22)
    assert sum(found["weights"].values()) == approx(1)
    after = found["series"][-found["times_after"] :]
    actual, expected = (sum(each[key] for each in after) for key in ("actual", "counterfactual"))
    assert (found["effect"], found["cumulative"]) == approx(
        (actual / expected - 1, actual - expected)
    )
    guide = (ROOT / "docs/compare.md").read_text()
    assert run(WIDE, *options).stdout.partition("\n\nControl")[0] in guide
    planned = run(WIDE, "--treated", "kettle", "--exclude", "teapot", "--until", "2025-03-16")
    assert planned.stdout.partition("\n\nA test")[0].partition("\n\n")[2] in guide


LAYOUTS = {
    "long": [HEADING, *LONG],
    "shuffled": [HEADING, *random.Random(1).sample(LONG, len(LONG))],
    "other columns": [
        ["", "Sold", "treated", "Day", "Product"],
        *([str(n), sold, "0", date, item] for n, (item, date, sold) in enumerate(LONG)),
    ],
    "a row for each unit": list(zip(["item", *WIDE[0][1:]], *WIDE[1:], strict=True)),
    "a category, and the treated unit last": [
        ["store", "name", "date", "item_id", "sold"],
        *(["west", item, date, str(len(item)), sold] for item, date, sold in reversed(LONG)),
    ],
    "a note column": [[*WIDE[0], "notes"], *([*row, "rain"] for row in WIDE[1:])],
    "a total row": [*WIDE, ["Total 2025", *["999"] * 24], ["Mean", *["9"] * 24]],
    "letter case": [
        HEADING,
        *LONG[:5],
        *([item.upper(), *rest] for item, *rest in LONG[5:84]),
        *LONG[84:],
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_answer(compare, layout):
    assert compare(LAYOUTS[layout]) == compare(WIDE)


def test_numbers_can_be_units_and_times(compare):
    items, dates = WIDE[0][1:], [row[0] for row in WIDE[1:]]
    long = [[str(items.index(item) + 1), str(dates.index(date)), n] for item, date, n in LONG]
    wide = [["", *map(str, range(1, 25))], *([str(n), *row[1:]] for n, row in enumerate(WIDE[1:]))]
    options, effect = ("--treated", "1", "--from", "70"), approx(compare(WIDE)["effect"])
    assert compare([["store", "week", "sold"], *long], *options)["effect"] == effect
    assert compare([["shop", "week", "sold"], *long[::-1]], *options)["effect"] == effect
    assert compare(wide, *options)["effect"] == effect
    named = "--unit", "a", "--time", "b", "--value", "c"
    assert compare([["a", "b", "c"], *long], *options, *named)["effect"] == effect


@pytest.mark.parametrize(
    ("name", "units", "share"),
    [("Total", 24, 1), ("everything", 24, 1), ("national", 24, 1 / 24), ("Kitchen total", 5, 1)],
)
def test_a_total_is_no_control(compare, name, units, share):
    rows = ([*row, str(share * sum(map(int, row[1 : units + 1])))] for row in WIDE[1:])
    found = compare([[*WIDE[0], name], *rows])
    assert found["effect"] == compare(WIDE)["effect"]
    assert found["warnings"] == [f"Left out for being a total of the others: '{name}'."]


@pytest.mark.parametrize(
    ("times", "value", "why"),
    [
        (range(60), "0", "opening late or closing early"),
        (range(74, 84), "0", "opening late or closing early"),
        (range(0, 84, 2), "-50", "being often below 0"),
    ],
)
def test_a_control_that_would_wreck_the_comparison_is_left_out(compare, times, value, why):
    rows = ([*row, value if n in times else row[3]] for n, row in enumerate(WIDE[1:]))
    found, clean = compare([[*WIDE[0], "odd"], *rows]), compare(WIDE)
    assert found == clean | {"warnings": [f"Left out for {why}: 'odd'."]}


def test_a_holiday_or_a_day_of_refunds_costs_no_control(compare):
    closed = [*WIDE[:-3], *([row[0], *["0"] * 24] for row in WIDE[-3:])]
    for rows in (closed, changed("toaster", "2025-01-06", "-2")):
        found = compare(rows)
        assert (found["controls"], found["effect"]) == (23, approx(0.11, abs=0.04))


def test_a_start_between_two_times_is_pointed_out(compare):
    found = compare(WIDE, *KETTLE[:3], "2025-03-16 12:00")
    assert found["start"] == "2025-03-17"
    assert "If the change reached into 2025-03-16, start there" in found["warnings"][0]


def test_gaps_are_what_the_user_says(compare):
    gap = changed("kettle", "2025-03-20", None)
    assert compare(gap, *KETTLE, "--gaps", "zero") == compare(changed("kettle", "2025-03-20", "0"))
    skipped = compare(gap, *KETTLE, "--gaps", "skip")
    assert skipped["effect"] == compare([row for row in WIDE if row[0] != "2025-03-20"])["effect"]

    gap = changed("wok", "2025-02-01", "")
    left_out = compare(gap)
    assert left_out["effect"] == compare(WIDE, *KETTLE, "--exclude", "wok")["effect"]
    assert "'wok' has no value at 2025-02-01 (line 868)" in left_out["warnings"][0]
    filled = compare(gap, *KETTLE, "--gaps", "skip")
    assert (filled["controls"], filled["effect"]) == (
        23,
        approx(compare(WIDE)["effect"], abs=0.002),
    )


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (changed("kettle", "2025-01-07", None), KETTLE, "'kettle' has no value at 2025-01-07"),
        (changed("kettle", "2025-01-07", "many"), KETTLE, "line 3: the value of 'kettle' must be"),
        (changed("kettle", "2025-01-07", "-9000"), KETTLE, "below 0 at 2025-01-07 (line 3)"),
        ([HEADING, *LONG, LONG[1]], KETTLE, "line 2018 repeats 'kettle' at 2025-01-07 of line 3"),
        ([*WIDE, WIDE[1]], KETTLE, "line 86 repeats 'kettle' at 2025-01-06 of line 2"),
        ([*WIDE, ["", *WIDE[1][1:]]], KETTLE, "line 86 has no time"),
        (
            [[*HEADING, "visits"], *([*row, "7"] for row in LONG)],
            KETTLE,
            "--value: 'sold', 'visits'",
        ),
        ([HEADING, *([*row[:2], "n/a"] for row in LONG)], KETTLE, "all its values are missing"),
        ([HEADING, *LONG[:84]], KETTLE, "no unit to compare with"),
        (WIDE, ("--treated", "ketle"), "no unit 'ketle' for --treated; the closest: 'kettle'"),
        (WIDE, (*KETTLE, "--exclude", "kettle"), "both treated and excluded"),
        (WIDE, (*KETTLE, "--until", "2025-03-01"), "is before 2025-03-17"),
        (WIDE, (*KETTLE[:3], "2026-01-01"), "after its last time, 2025-03-30"),
        (WIDE, (*KETTLE[:3], "2025-01-08"), "4 or more times before 2025-01-08"),
        (WIDE, (*KETTLE[:3], "71"), "which go from 2025-01-06 to 2025-03-30"),
        (WIDE, (*KETTLE[:2], "--length", "83"), "takes 87 or more times"),
        (WIDE, (*KETTLE, "--plot", "plot.txt"), "--plot needs a .png"),
        ([HEADING, *([f"u{n}", "2025-01-06", "1"] for n in range(5001))], KETTLE, "5,000 units"),
    ],
)
def test_what_cannot_be_used_is_named(run, rows, options, cause):
    answer = run(rows, *options)
    assert (answer.exit_code, answer.stdout) == (1, "")
    assert cause in answer.stderr


def test_too_many_lines_are_refused_before_they_are_read(run):
    answer = run([HEADING, *LONG[:200], ["x\n" * 4_002_000]], *KETTLE)
    assert "limit of 4,000,000 values" in answer.stderr


@pytest.mark.parametrize("options", [KETTLE[2:], ("--scale", "difference")])
def test_the_plot_shows_names_as_text(run, tmp_path, options):
    name = r"$\kettle$ 寿司"
    rows = [["date", name, *WIDE[0][2:]], *WIDE[1:]]
    assert run(rows, "--treated", name, *options, "--plot", str(tmp_path / "p.svg")).exit_code == 0
    drawing = (tmp_path / "p.svg").read_text("utf-8")
    assert name in drawing
    assert "Counterfactual" in drawing


def test_a_terminal_with_an_ascii_locale_gets_progress_and_an_answer(tmp_path):
    (tmp_path / "f.csv").write_text(EXAMPLE.read_text().replace("kettle", "théière"), "utf-8")
    command = [BANDITD, "compare", tmp_path / "f.csv", "--treated", "Théière".encode(), *KETTLE[2:]]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TERM": "xterm"}
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(
        command, env=os.environ | locale, stdout=terminal, stderr=terminal
    ) as child:
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert child.returncode == 0, shown
    assert b"Placebo units" in shown
    assert b"more than chance explains" in shown
