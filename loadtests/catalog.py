"""What one experiment costs to create, and what many short ones leave behind.

python -m loadtests.catalog [creating] [churn]
"""

import statistics
import time

from harness.builders import experiment, users, visit
from harness.servers import eventually

from .rig import fresh_banditd, megabytes, print_markdown, run_sections

A_DAY, DAYS = 50, 10


def creating() -> None:
    rows = []
    for others in (10, 999, 10, 999):
        with fresh_banditd({f"e{n}": experiment() for n in range(others)}) as (service, _):
            time.sleep(5)  # for its first look at each
            seconds = []
            for number in range(100):
                started = time.perf_counter()
                assert service.edit("PUT", f"new{number}", experiment()).status_code == 201
                seconds.append(time.perf_counter() - started)
                service.edit("PATCH", f"new{number}", {"status": "archived"})
            rows.append([f"{others:,}", f"{1000 * statistics.median(seconds):.1f}"])
    print_markdown(["Other experiments", "Median ms for a PUT"], rows)


def churn() -> None:
    """Each is created, gets users, ends, is announced and deletes itself, on a quick clock."""

    def rows():
        with fresh_banditd(None) as (service, store):
            for day in range(1, DAYS + 1):
                for number in range(A_DAY):
                    name, end = f"d{day}-{number}", {"after": "1s", "delete_after": "1s"}
                    service.edit("PUT", name, experiment(window="1s", end=end)).raise_for_status()
                    visit(service, name, users(20), {"a": 0.3, "b": 0.6})
                eventually(lambda: store.client.hlen("banditd:{catalog}:entries") <= 2 * A_DAY, 120)
                if day in (1, 4, 7, DAYS):
                    eventually(lambda: not store.client.hlen("banditd:{catalog}:entries"), 120)
                    used = store.client.info("memory")["used_memory"] / 1e6
                    figures = store.client.dbsize(), used, megabytes(service.family())
                    yield [str(day), *(f"{each:,.1f}".removesuffix(".0") for each in figures)]

    print_markdown(["Day", "Keys", "Redis MB", "Worker MB"], rows())


if __name__ == "__main__":
    run_sections(creating, churn)
