"""CSV in which text stays text."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..schemas.reports import Report

# What a spreadsheet would run as a formula, or turn into a number, a date or a boolean.
LOOKS_TYPED = re.compile(
    r"""\s*[=+\-@]|[\t\r]|(true|false)$
    |[\s$€£(]*[\d.][\d\s.,/:%)-]*(e[+-]?\d+|[ap]m)?$
    |[\d\s./-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[\s./,-]*\d[\d\s./,-]*$
    |\d+[\s./-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}$""",
    re.IGNORECASE | re.VERBOSE,
)
ARM_FIGURES = [
    "weight",
    "units",
    "conversions",
    "total",
    "alpha",
    "beta",
    "observed_rate",
    "rate",
    "probability_best",
    "expected_loss",
]


def as_text(text: str) -> str:
    return f"'{text}" if LOOKS_TYPED.match(text) else text


def csv_lines(rows: Iterable[Sequence[Any]]) -> bytes:
    lines = io.StringIO()
    csv.writer(lines).writerows(rows)
    return lines.getvalue().encode()


def report_csv(report: Report) -> bytes:
    """A row for each arm. The byte order mark is what makes Excel read labels as UTF-8."""
    advice = report.recommendation
    rows = [
        {
            "experiment": report.experiment,
            "metric": report.metric,
            "better": report.better,
            "segment": report.segment,
            "exploratory": report.exploratory,
            "sample_ratio_alarm": report.checks.sample_ratio.alarm,
            "arm": arm.name,
            "label": arm.label,
            "retired": arm.retired,
            **{name: getattr(arm, name) for name in ARM_FIGURES},
            "baseline": report.baseline,
            "beats_baseline": arm.beats.get(report.baseline),
            "lift": arm.lift and arm.lift["estimate"],
            "lift_low": arm.lift and arm.lift["low"],
            "lift_high": arm.lift and arm.lift["high"],
            "verdict": report.verdict.state if report.verdict.arm in (None, arm.name) else None,
            "stopped": arm.stopped,
            "recommendation": advice.action if advice.arm in (None, arm.name) else None,
            "reason": advice.reason if advice.arm in (None, arm.name) else None,
            "burst_alarm": report.checks.burst,
            "data_loss": report.checks.data_loss,
            **dict(_other_metrics(report, arm.name)),
        }
        for arm in report.arms
    ]
    cells = ([as_text(c) if isinstance(c, str) else c for c in row.values()] for row in rows)
    return codecs.BOM_UTF8 + csv_lines([list(map(as_text, rows[0])), *cells])


def _other_metrics(report: Report, arm: str) -> Iterator[tuple[str, float | None]]:
    """A colon cannot be part of a name, so these never clash with the other columns."""
    for metric in report.other_metrics:
        lift = metric.arms[arm]["lift"]
        yield f"{metric.name}:rate", metric.arms[arm]["rate"]
        yield f"{metric.name}:lift", lift["estimate"] if lift else None
        yield f"{metric.name}:lift_low", lift["low"] if lift else None
        yield f"{metric.name}:lift_high", lift["high"] if lift else None
