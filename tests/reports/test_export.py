import csv
import io
import re
from datetime import UTC, datetime

import duckdb

from harness.builders import REVENUE, experiment, users
from harness.servers import ROOT, bearer

EXPERIMENTS = {
    "checkout-button": experiment(),
    "wide": experiment(arms=["-a"], metrics=["click", REVENUE], segments=["keen", "new"]),
    "requests": experiment(unit="request"),
}


def export(service, name):
    response = service.http.get(f"/experiments/{name}/units", headers=bearer("analyst"))
    assert response.headers["content-type"].startswith("text/csv")
    return response.text


def rows(service, name):
    return list(csv.DictReader(io.StringIO(export(service, name))))


def test_a_row_has_all_that_is_stored_of_a_unit(service):
    assert export(service, "wide").startswith("digest,arm,time,probability,")
    unit = service.assign("wide", "u1", segments=["new"])["assignment_id"]
    service.reward_all("wide", ["u1"] * 2)
    for event in "ab":
        service.reward("wide", "u1", metric="revenue", value=1.25, event_id=event)
    (row,) = rows(service, "wide")
    assert abs(datetime.fromisoformat(row.pop("time")) - datetime.now(UTC)).total_seconds() < 600
    assert row == {
        "digest": f"u{unit}",
        "arm": "'-a",
        "probability": "1.0",
        "segment:keen": "0",
        "segment:new": "1",
        "reward:click": "1",
        "reward:revenue": "2.5",
    }


def test_units_that_expire_are_exported_too(service):
    units = {f"u{a['assignment_id']}" for a in service.assign_all("requests", users(500)).values()}
    assert sorted(row["digest"] for row in rows(service, "requests")) == sorted(units)


def test_the_documented_sql_joins_the_export_to_a_warehouse(service, tmp_path):
    answers = service.assign_all("checkout-button", [*users(20_000), "zoë🙂", "42"])
    (tmp_path / "units.csv").write_text(export(service, "checkout-button"))
    (sql,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.DOTALL)
    with duckdb.connect(config={"file_search_path": str(tmp_path)}) as warehouse:
        warehouse.execute(
            "create table users as select unnest(string_split(?, ',')) as id", [",".join(answers)]
        )
        joined = warehouse.execute(sql).fetchall()
    assert sorted(row[:2] for row in joined) == sorted((u, a["arm"]) for u, a in answers.items())
