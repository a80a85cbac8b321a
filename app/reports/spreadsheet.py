"""CSV in which text stays text."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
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
        }
        for arm in report.arms
    ]
    cells = ([as_text(c) if isinstance(c, str) else c for c in row.values()] for row in rows)
    return codecs.BOM_UTF8 + csv_lines([list(rows[0]), *cells])
