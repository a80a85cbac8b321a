"""Headline tests from the Upworthy Research Archive.

Matias, Munger, Aubin Le Quere and Ebersole (2021), doi:10.1038/s41597-021-00934-7, CC BY 4.0.
The CSV has a row for each arm, with test_id, impressions, clicks and suspect_randomization.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class HeadlineTest:
    name: str
    impressions: NDArray[np.int64]
    clicks: NDArray[np.int64]
    suspect: bool  # from the weeks in which the archive's authors found randomization broken

    @property
    def rates(self) -> NDArray[np.float64]:
        return self.clicks / self.impressions


def read_tests(path: Path) -> list[HeadlineTest]:
    rows_by_test = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            rows_by_test[row["test_id"]].append(row)
    return [
        HeadlineTest(
            name,
            np.array([int(row["impressions"]) for row in rows]),
            np.array([int(row["clicks"]) for row in rows]),
            suspect=rows[0]["suspect_randomization"] == "1",
        )
        for name, rows in rows_by_test.items()
        if len(rows) > 1
    ]
