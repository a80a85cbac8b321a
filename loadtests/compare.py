"""`banditd compare` on public panels, beside its peers, and on a large file.

The data folder holds:
- prop99.csv (State, Year, PacksPerCapita): Abadie, Diamond and Hainmueller (2010).
- cps.csv (state, year, log_wage, hours, urate): the Current Population Survey, as in Arkhangelsky
  and others (2021). Both are from the synthdid package, BSD-3.
- geolift_test.csv (location, date, Y): the example of Meta's GeoLift, MIT.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.optimize import nnls

from banditd.analysis.compare.forecasting import forecast
from banditd.analysis.compare.measuring import measure
from banditd.analysis.compare.study import UnitSeries
from banditd.cli.compare.layouts import MAX_UNITS, Columns
from banditd.cli.compare.printing import with_interval
from banditd.cli.compare.series_file import Request, read_series
from banditd.schemas.compare import Comparison, Scale
from banditd.stats.table import Floats
from harness.servers import BANDITD
from loadtests.rig import print_markdown

SCALES: tuple[Scale, ...] = "ratio", "difference"
PLANTED = 0.1
FEW, DRAWS_OF_FEW = 10, 3
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "RAYON")}


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    columns: Columns
    designs: tuple[tuple[int, int], ...]  # times before and after, for changes that never happened
    treated: tuple[str, ...] = ()
    start: str | None = None

    def compare(self, data: Path, scale: Scale) -> Comparison:
        request = Request(self.treated, start=self.start, scale=scale, columns=self.columns)
        return measure(*read_series(data / self.file, request), scale)

    def untreated(self, data: Path) -> Floats:
        series, _ = read_series(data / self.file, Request([], self.treated, columns=self.columns))
        return np.array(list(series.controls.values()))


PROP_99 = Source(
    "Proposition 99",
    "prop99.csv",
    Columns("State", "Year", "PacksPerCapita"),
    ((19, 12), (25, 6)),
    ("California",),
    "1989",
)
GEOLIFT = Source(
    "GeoLift",
    "geolift_test.csv",
    Columns("location", "date", "Y"),
    ((90, 15), (75, 15)),
    ("chicago", "portland"),
    "2021-04-01",
)
PANELS = [PROP_99, GEOLIFT] + [
    Source(f"CPS {name}", "cps.csv", Columns("state", "year", column), ((30, 10), (35, 5)))
    for name, column in (("wages", "log_wage"), ("hours", "hours"), ("unemployment", "urate"))
]


def published(data: Path) -> None:
    cases = (PROP_99, "difference", "-15.6"), (GEOLIFT, "ratio", "+5.4%")
    print_markdown(
        ["Study", "Published", "banditd"],
        (
            [source.name, figure, with_interval(source.compare(data, scale), scale)]
            for source, scale, figure in cases
        ),
    )


def coverage(data: Path) -> None:
    """Each unit in turn is treated, with no effect."""
    jobs = [(source.name, source.untreated(data), source.designs) for source in PANELS]
    headings = ["Panel", "Scale", "Covered", "Noisiest quarter", f"{FEW} controls"]
    headings += ["Noisiest, of those", "Error over plain synthetic control's", "Called unreliable"]
    with ProcessPoolExecutor() as pool:
        print_markdown(headings, pool.map(_coverage_row, product(jobs, SCALES)))


def _coverage_row(job: tuple[tuple[str, Floats, tuple[tuple[int, int], ...]], Scale]) -> list[str]:
    (name, panel, designs), scale = job
    rng, everyone, few, noisy, plain = np.random.default_rng(1), [], [], [], []
    for before, after in designs:
        for treated, controls in _each_in_turn(panel[:, : before + after]):
            everyone.append(measure(_series(treated, controls), before, scale))
            plain.append(_plain_synthetic_control(treated, controls, before, scale))
            draws = (rng.choice(controls, FEW, replace=False) for _ in range(DRAWS_OF_FEW))
            few.append([_holds(measure(_series(treated, x), before, scale), 0) for x in draws])
        misfits = [each.fit.misfit for each in everyone[-len(panel) :]]
        noisy.extend(misfits >= np.quantile(misfits, 0.75))
    covered, few = np.array([_holds(each, 0) for each in everyone]), np.array(few)
    errors = np.array([each.effect for each in everyone])
    errors = np.log1p(errors) if scale == "ratio" else errors
    return [
        name,
        scale,
        *(f"{each.mean():.1%}" for each in (covered, covered[noisy], few, few[noisy])),
        f"{np.linalg.norm(errors) / np.linalg.norm(plain):.3f}",
        f"{np.mean([each.verdict == 'unreliable' for each in everyone]):.0%}",
    ]


def planted(data: Path) -> None:
    """Each unit in turn gets +10%, and then what planning on the times before calls detectable."""
    jobs = [(each.name, each.untreated(data), *times) for each in PANELS for times in each.designs]
    headings = ["Panel", "Times before, after", "Mean found for +10%", "Covered"]
    headings += ["Median detectable", "Then detected"]
    with ProcessPoolExecutor() as pool:
        print_markdown(headings, pool.map(_planted_row, jobs))


def _planted_row(job: tuple[str, Floats, int, int]) -> list[str]:
    name, panel, before, after = job
    found, sizes, detected = [], [], []
    for treated, controls in _each_in_turn(panel[:, : before + after]):
        history = _series(treated[:before], controls[:, :before])
        sizes.append(forecast(history, [after], "ratio").detectable_effect)
        changed = np.arange(before + after) >= before
        fixed, planned = (
            measure(_series(treated * (1 + effect * changed), controls), before, "ratio")
            for effect in (PLANTED, sizes[-1])
        )
        found.append(fixed)
        detected.append(planned.low > 0)
    return [
        name,
        f"{before}, {after}",
        f"{np.mean([each.effect for each in found]):+.1%}",
        f"{np.mean([_holds(each, PLANTED) for each in found]):.0%}",
        f"{np.median(sizes):.1%}",
        f"{np.mean(detected):.0%}",
    ]


def beside_peers(data: Path, peers: Path, rounds: int = 3) -> None:
    """From reading the file to the interval, on one thread, without start-up; medians."""
    script, rows = Path(__file__).with_name("compare_peers.py"), []
    for source in (PROP_99, GEOLIFT):
        seconds = []
        for _ in range(rounds):
            started = time.perf_counter()
            found = source.compare(data, "difference")
            seconds.append(time.perf_counter() - started)
        ours = statistics.median(seconds)
        rows.append([source.name, "banditd", f"{ours:.3f}", "1x", f"{found.effect:.1f}"])
        for peer in ("diff-diff", "pysyncon"):
            columns = source.columns.unit, source.columns.time, source.columns.value
            job = [peer, str(data / source.file), *columns, source.treated, source.start]
            command = [peers / "synth/bin/python", "-W", "ignore", "-P", script, json.dumps(job)]
            runs = [json.loads(subprocess.check_output(command)) for _ in range(rounds)]
            theirs, effect = statistics.median(run[0] for run in runs), runs[0][1]
            rows.append(
                [source.name, peer, f"{theirs:.3f}", f"{theirs / ours:.0f}x", f"{effect:.1f}"]
            )
    print_markdown(["Study", "Program", "Seconds", "Over banditd's", "Effect"], rows)


def large() -> None:
    """The whole command on a long file of made-up sales, start-up included."""
    start = "--from", "2024-12-01"
    with tempfile.TemporaryDirectory() as folder:
        sales, too_many = Path(folder, "sales.csv"), Path(folder, "too-many.csv")
        _write_sales(sales, 2_000, 730)
        _write_sales(too_many, MAX_UNITS + 1, 365)
        jobs = {
            "2,000 x 730": [sales, *start],
            "2,000 x 730, difference": [sales, *start, "--scale", "difference"],
            "2,000 x 730, planning": [sales],
            f"{MAX_UNITS + 1:,} x 365": [too_many],
        }
        print_markdown(
            ["Units x days", "Seconds", "Peak MB", "Exit code"],
            ([name, *_run(options)] for name, options in jobs.items()),
        )


def _run(options: list[str | Path]) -> list[str]:
    started = time.perf_counter()
    command = [BANDITD, "compare", *options, "--treated", "store-0"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - started
    return [f"{seconds:.1f}", f"{usage.ru_maxrss / 1024:.0f}", str(child.returncode)]


def _write_sales(path: Path, units: int, days: int) -> None:
    rng = np.random.default_rng(1)
    drifts, week = rng.normal(0, 0.01, (4, days)).cumsum(axis=1), np.sin(np.arange(days) * 0.8976)
    dates = [str(date(2023, 1, 1) + timedelta(day)) for day in range(days)]
    with path.open("w") as file:
        file.write("store,date,sales\n")
        for unit in range(units):
            logs = rng.normal(6) + rng.normal(size=4) @ drifts + week / 5 + rng.normal(0, 0.1, days)
            rows = zip(dates, np.exp(logs).tolist(), strict=True)
            file.writelines(f"store-{unit},{day},{sales:.2f}\n" for day, sales in rows)


def _each_in_turn(panel: Floats) -> list[tuple[Floats, Floats]]:
    return [(treated, np.delete(panel, n, axis=0)) for n, treated in enumerate(panel)]


def _series(treated: Floats, controls: Floats) -> UnitSeries:
    times = [str(each) for each in range(len(treated))]
    return UnitSeries(times, {"treated": treated}, {str(n): x for n, x in enumerate(controls)})


def _holds(found: Comparison, effect: float) -> bool:
    """Giving no interval at all counts as a miss."""
    high = np.inf if found.high is None else found.high
    return found.low is not None and found.low <= effect <= high


def _plain_synthetic_control(treated: Floats, controls: Floats, start: int, scale: Scale) -> float:
    """Weights on the simplex, with no offset, ridge or time weights. For ratios, on logarithms."""
    misses = np.log(controls / treated) if scale == "ratio" else controls - treated
    before = misses[:, :start].T / np.abs(misses).mean()
    weights = nnls(np.vstack([before, np.ones(len(controls))]), np.eye(start + 1)[-1])[0]
    return -(weights @ misses[:, start:]).mean() / weights.sum()


def main(
    data: Path,
    sections: Annotated[list[str] | None, typer.Argument(show_default="all")] = None,
    peers: Annotated[Path | None, typer.Option(help="From loadtests/install-peers.")] = None,
) -> None:
    every = {
        "published": lambda: published(data),
        "coverage": lambda: coverage(data),
        "planted": lambda: planted(data),
        "large": large,
    } | ({"peers": lambda: beside_peers(data, peers)} if peers else {})
    if not set(sections or []) <= every.keys():
        raise typer.BadParameter(f"The sections are {', '.join(every)}; peers needs --peers.")
    for name in sections or every:
        every[name]()


if __name__ == "__main__":
    if not ONE_THREAD.items() <= os.environ.items():  # as the command does, before numpy loads
        os.execve(sys.executable, sys.orig_argv, os.environ | ONE_THREAD)
    typer.run(main)
