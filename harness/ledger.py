"""Clients that write down everything that the service acknowledges, and an audit of the store."""

import csv
import io
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import httpx

from harness.builders import REVENUE, experiment
from harness.servers import Banditd, bearer

EXPERIMENTS = {f"e{number}": experiment(metrics=["click", REVENUE]) for number in range(6)}
ENROLLED = "new", "returning"

Unit = tuple[str, str]  # experiment, user


class Client(threading.Thread):
    """Brings new and returning users, and retries each reward until it is acknowledged."""

    def __init__(self, service: Banditd, number: int, batch: int) -> None:
        super().__init__()
        self.stopping = threading.Event()
        self.tally: Counter[str] = Counter()
        self.units: dict[Unit, tuple[str, str]] = {}  # its digest and its arm
        self.rewards: set[tuple[Unit, int]] = set()  # order 0 is a click; order n is worth n
        self._url, self._number, self._batch = service.url, number, batch
        self._random, self._known, self._unsent = random.Random(number), [], []

    def run(self) -> None:
        with httpx.Client(base_url=self._url, headers=bearer("server"), timeout=60) as self._http:
            while not self.stopping.is_set():
                self._visit()
                self._unsent = self._unsent or self._new_rewards()
                self._send_rewards()
            for _ in range(1000):
                self._send_rewards()
            self.tally["rewards never acknowledged"] += len(self._unsent)

    def _visit(self) -> None:
        fresh = [
            (
                self._random.choice(list(EXPERIMENTS)),
                f"{self._number}-{self._random.getrandbits(60)}",
            )
            for _ in range(self._batch)
        ]
        units = self._random.sample(fresh + self._some_known(), self._batch)
        answers = self._post("/assign", [{"experiment": e, "user_id": user} for e, user in units])
        for unit, answer in zip(units, answers, strict=False):
            if answer["status"] not in ENROLLED:
                self.tally[answer["status"]] += 1
            elif unit not in self.units:
                self.units[unit] = f"u{answer['assignment_id']}", answer["arm"]
                self._known.append(unit)
            elif answer["status"] == "new" or answer["arm"] != self.units[unit][1]:
                self.tally["users enrolled anew or moved"] += 1

    def _some_known(self) -> list[Unit]:
        return self._random.choices(self._known[-20_000:], k=self._batch) if self._known else []

    def _new_rewards(self) -> list[tuple[Unit, int]]:
        """Arm b gets more, so that the weights move."""
        chosen = (
            u for u in self._some_known() if self.units[u][1] == "b" or self._random.random() < 0.7
        )
        return [(unit, self._random.randrange(3)) for unit in chosen]

    def _send_rewards(self) -> None:
        items = [
            {"experiment": name, "user_id": user}
            | ({"metric": "revenue", "value": order, "event_id": order} if order else {})
            for (name, user), order in self._unsent
        ]
        if items and (receipts := self._post("/reward", items)):
            self.rewards.update(self._unsent)
            self.tally["rewards for a lost user"] += sum(
                r["status"] == "unassigned" for r in receipts
            )
            self._unsent = []

    def _post(self, path: str, items: list[dict]) -> list[dict]:
        lone = self._batch == 1
        try:
            response = self._http.post(
                path + "/batch" * (not lone), json=items[0] if lone else {"items": items}
            )
        except httpx.TransportError:
            self.tally["broken connections"] += 1
        else:
            if response.is_success:
                self.tally["operations"] += len(items)
                return [response.json()] if lone else response.json()["items"]
            self.tally[f"{response.status_code} from {path}"] += 1
        time.sleep(0.02)
        return []


@contextmanager
def clients_of(services: Sequence[Banditd]) -> Iterator[list[Client]]:
    batches = 1, 1, 100, 300
    clients = [Client(services[n % len(services)], n, batch) for n, batch in enumerate(batches)]
    for client in clients:
        client.start()
    try:
        yield clients
    finally:
        for client in clients:
            client.stopping.set()
        for client in clients:
            client.join()


def audit(service: Banditd, clients: Sequence[Client]) -> Counter[str]:
    """The clients' tallies, and how the stored units and the report differ from their ledgers."""
    found = sum((client.tally for client in clients), Counter())
    rows = {}
    for name in EXPERIMENTS:
        text = service.admin("GET", f"/experiments/{name}/units").raise_for_status().text
        own = {(name, row["digest"]): row for row in csv.DictReader(io.StringIO(text))}
        rows |= own
        for metric in ("click", "revenue"):
            for arm in service.report(name, metric=metric)["arms"]:
                totals = [
                    float(r[f"reward:{metric}"]) for r in own.values() if r["arm"] == arm["name"]
                ]
                found["counts that differ from the units"] += (arm["units"], arm["total"]) != (
                    len(totals),
                    sum(totals),
                )
    for client in clients:
        for unit, (digest, arm) in client.units.items():
            row = rows.get((unit[0], digest))
            found["users lost"] += row is None
            found["users enrolled anew or moved"] += row is not None and row["arm"] != arm
            clicked, revenue = (
                int(float(row[f"reward:{m}"])) if row else 0 for m in ("click", "revenue")
            )
            found["rewards counted twice"] += revenue > 3
            for order, stored in enumerate([clicked, revenue & 1, revenue >> 1 & 1]):
                acknowledged = (unit, order) in client.rewards
                found["rewards lost"] += acknowledged and not stored
                found["rewards counted twice"] += stored and not acknowledged
    return found


VIOLATIONS = (
    "users lost",
    "users enrolled anew or moved",
    "rewards lost",
    "rewards counted twice",
    "rewards never acknowledged",
    "counts that differ from the units",
    "false alarms of data loss",
    "500 from /reward",
    "500 from /assign",
    "503 from /assign",
)
