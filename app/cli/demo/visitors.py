"""The real service on a throwaway store, with simulated visitors."""

import itertools
import logging
import random
import secrets
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import typer
from pydantic import SecretStr

from ...server.logs import log_to_stderr
from ...server.process import run_service
from ...server.settings import Settings, read_settings

CONFIG = Path(__file__).with_name("demo.yaml")

# The truth, which the service is not told: each experiment's metric and its arms' rates.
RATES = {
    ("buy-button", "purchase"): {"control": 0.08, "orange": 0.10, "free-shipping": 0.14},
    ("headline", "click"): {"plain": 0.20, "bold": 0.205},
}
VISITORS_AT_ONCE = 200
SECONDS_BETWEEN = 0.2
BUSY_WAVES = 600  # then a trickle, for a demo that is left running


def run_demo(port: int) -> None:
    log_to_stderr(logging.WARNING)
    url, token = f"http://127.0.0.1:{port}", secrets.token_urlsafe(12)
    threading.Thread(target=_send_visitors, args=(url, token), daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="banditd-demo-") as folder:
        # Nothing else is read from the environment, which may name a real Redis.
        settings = Settings.model_construct(
            cors_origins=read_settings(port=port).cors_origins,
            config=CONFIG,
            port=port,
            data_dir=Path(folder),
            admin_token=SecretStr(token),
        )
        run_service(settings)


def _send_visitors(url: str, token: str) -> None:
    with httpx.Client(
        base_url=url, headers={"authorization": f"Bearer {token}"}, trust_env=False
    ) as http:
        while not _is_ours(http):
            time.sleep(0.1)
        typer.echo(f"Dashboard:  {url}/#token={token}&experiment=buy-button")
        typer.echo(f"Shop page:  {url}/static/shop.html\nPress Ctrl-C to stop.\n")
        decided = False
        with suppress(httpx.HTTPError):  # the service has stopped
            for wave in itertools.count():
                _one_wave(http, wave)
                if wave % 10 == 0 and not decided:
                    decided = _print_progress(
                        http.get("/experiments/buy-button/report").raise_for_status().json()
                    )
                time.sleep(SECONDS_BETWEEN * (1 if wave < BUSY_WAVES else 10))


def _is_ours(http: httpx.Client) -> bool:
    """Another service may have the port, and must get no visitors."""
    with suppress(httpx.HTTPError):
        return http.get("/config").is_success
    return False


def _one_wave(http: httpx.Client, wave: int) -> None:
    for (experiment, metric), rates in RATES.items():
        units = [
            {"experiment": experiment, "user_id": f"{wave}-{n}"} for n in range(VISITORS_AT_ONCE)
        ]
        visits = [unit | {"segments": ["mobile"] if n % 2 else []} for n, unit in enumerate(units)]
        answers = (
            http.post("/assign/batch", json={"items": visits}).raise_for_status().json()["items"]
        )
        rewards = [
            unit | {"metric": metric}
            for unit, answer in zip(units, answers, strict=True)
            if random.random() < rates[answer["arm"]]
        ]
        orders = [
            reward
            | {
                "metric": "revenue",
                "event_id": 1,
                "value": round(random.lognormvariate(3.5, 0.5), 2),
            }
            for reward in rewards
            if metric == "purchase"
        ]
        http.post("/reward/batch", json={"items": rewards + orders})


def _print_progress(report: dict[str, Any]) -> bool:
    weights = "  ".join(f"{arm['name']} {arm['weight']:4.0%}" for arm in report["arms"])
    typer.echo(f"{report['units']:7,} visitors   {weights}")
    if decided := report["verdict"]["state"] == "winner":
        typer.secho(f"\nVerdict: {report['verdict']['reason']}", bold=True)
    return bool(decided)
