"""Reading the report of many runs after every period, which is the most that anyone can peek."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..analysis.conclusions import Claims, Look, claims_of, conclude
from ..policies import Experiment
from ..stats.control import harmful
from ..stats.intervals import pair_sums
from ..stats.table import Flags, Floats, PeriodTable
from .scenario import Scenario

FINDINGS = "right_winner", "wrong_winner", "any_verdict", "right_ship", "wrong_ship", "keep_control"


class Analyst:
    def __init__(self, experiment: Experiment, scenario: Scenario, runs: int) -> None:
        self._experiment, self._scenario = experiment, scenario
        self._arms = [arm.name for arm in experiment.arms]
        self._control = self._arms.index(experiment.control_arm.name)
        self._sums: Floats = np.zeros((2, 3, runs, len(self._arms), len(self._arms)))
        self._mature_periods = 0
        self._look: Look
        self.first_found = {finding: np.full(runs, np.nan) for finding in FINDINGS}  # the times
        self.stopped = np.zeros((runs, len(self._arms)), bool)
        self.alarmed = np.zeros(runs, bool)

    def look(self, tables: Mapping[str, PeriodTable], live: Flags, weights: Floats) -> None:
        """`tables` has the primary metric, and any others that are simulated."""
        table = tables[self._experiment.primary_metric.name]
        mature = int(table.mature.sum())
        if has_news := mature > self._mature_periods:  # these never change, so add only the new
            self._sums = self._sums + pair_sums(table.during(slice(self._mature_periods, mature)))
            self._mature_periods = mature
            self._stop_harmful_arms(tables)
        self._look = look = Look(
            self._experiment,
            self._arms,
            table,
            comparable=table.during(slice(mature)),
            sums=self._sums,
            live=live & ~self.stopped,
            weighted=weights > 0,
            age=table.now,
            end_is_planned=self._experiment.end is not None,
        )
        if has_news or (mature and self._experiment.min_duration):
            self._note(look, self._would_be_news(look))

    def findings_now(self, at_end: bool) -> dict[str, Flags]:
        """Of every run, at the last look. It costs far more than `look`, which skips old news."""
        found = conclude(look := replace(self._look, at_end=at_end))
        self.alarmed |= found.sample_ratio | found.burst
        return self._findings(look, found)

    def right_ships(self, heed_alarms: bool) -> Flags:
        """The runs that have had one, or would if this were their last look."""
        look = replace(self._look, at_end=self._experiment.end is not None)
        now = self._findings(look, conclude(look) if heed_alarms else claims_of(look))
        return np.asarray(now["right_ship"] | ~np.isnan(self.first_found["right_ship"]))

    def take_last_look(self) -> dict[str, Flags]:
        findings = self.findings_now(at_end=self._experiment.end is not None)
        self._keep(findings, np.ones_like(self.alarmed))
        return findings

    def _stop_harmful_arms(self, tables: Mapping[str, PeriodTable]) -> None:
        guarded = self._experiment.guarded_metrics
        for metric in guarded:
            if metric.name in tables:
                table = tables[metric.name].during(slice(self._mature_periods))
                self.stopped |= harmful(table, self._control, metric.guardrail or 0, len(guarded))

    def _would_be_news(self, look: Look) -> Flags:
        findings = self._findings(look, claims_of(look))
        news = [found & np.isnan(self.first_found[name]) for name, found in findings.items()]
        return np.asarray(np.any(news, axis=0))

    def _note(self, look: Look, runs: Flags) -> None:
        if runs.any():
            found = conclude(look := look.of_runs(runs))
            self.alarmed[runs] |= found.sample_ratio | found.burst
            self._keep(self._findings(look, found), runs)

    def _keep(self, findings: Mapping[str, Flags], runs: Flags) -> None:
        for name, times in self.first_found.items():
            now = np.where(findings[name], self._look.table.now, np.nan)
            times[runs] = np.fmin(times[runs], now)

    def _findings(self, look: Look, claims: Claims) -> dict[str, Flags]:
        verdicts, table = claims.verdicts, look.table
        scores = table.measure.sign * self._scenario.base_rates_at(table.now)
        is_best = (look.live & (scores >= scores[verdicts.arm, None])).sum(axis=-1) == 1
        is_better = scores[claims.arm] > scores[self._control]
        return {
            "right_winner": verdicts.winner & is_best,
            "wrong_winner": verdicts.winner & ~is_best,
            "any_verdict": verdicts.good_enough,
            "right_ship": claims.ship & is_better,
            "wrong_ship": claims.ship & ~is_better,
            "keep_control": claims.keep_control,
        }
