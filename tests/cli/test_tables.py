from datetime import date, timedelta

import pytest

from banditd.cli.tables.numbers import Numbers
from banditd.cli.tables.table import TableError, read_table
from banditd.cli.tables.timeline import Timeline

DAYS = [date(2024, 12, 25) + timedelta(n) for n in range(20)]


def timeline(*texts, order=None):
    return Timeline({text: line for line, text in enumerate(texts, 2)}, order)


def numbers(*cells, separator=",", mark=None):
    return Numbers(cells, lambda index: f"line {index + 2}", separator, mark).values()


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y"),
        *("%m/%d/%y", "%d%m%Y", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%A, %B %dth, %Y"),
        *("%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00.000Z", "%m/%d/%Y 12:00 AM"),
        "%Y-%m-%dT00:00:00+09:00",
    ],
)
def test_any_usual_spelling_of_days_gives_the_same_timeline(form):
    found = timeline(*sorted(day.strftime(form) for day in DAYS))
    assert found.labels == [day.isoformat() for day in DAYS]
    assert found.first_from("2025-01-02", "--from") == 8
    assert found.first_from(DAYS[8].strftime(form), "--from") == 8
    assert found.first_after("2025-01-02", "--until") == 9


@pytest.mark.parametrize(
    "texts",
    [
        ("9", "10", "11.0"),
        ("-2", "-1", "0"),
        ("Week 9", "week 10", "Week 11"),
        ("2024-9", "2024-10", "2025-1"),
        ("09/2024", "12/2024", "01/2025"),
        ("Nov 2024", "December 2024", "Jan 2025"),
        ("Nov-24", "Dec-24", "Jan-25"),
        ("2024-W9", "2024-W52", "2025-W01"),
        ("2024 Week 9", "KW 52/2024", "Wk 1 2025"),
        ("Week of Dec 30, 2024", "w/c 6 Jan 2025", "2025-01-13/2025-01-19"),
        ("Nov '24", "Dec '24", "Jan '25"),
        ("1735689600", "2025-01-02", "1735862400000"),
        ("Q3 2024", "2024Q4", "Q1 2025"),
        ("01/01/2023", "01/01/2024", "01/01/2025"),
        ("2024-10-27 02:30+02:00", "2024-10-27 02:10+01:00", "2024-10-27 1:00 pm +01:00"),
    ],
)
def test_times_are_sorted_by_meaning(texts):
    found = timeline(*reversed(texts))
    assert [found.index_of[text] for text in texts] == [0, 1, 2]
    assert found.first_from(texts[1], "--from") == 1


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (("01/01/2025", "01/02/2025"), "line 3: '01/02/2025' is ambiguous.*dmy or --dates mdy"),
        (("25/01/13", "25/01/14"), "line 2: '25/01/13' is ambiguous"),
        (("13/01/2025", "01/14/2025"), "line 3: .* another order than '13/01/2025' of line 2"),
        (("2025-02-28", "2025-02-30"), "line 3: '2025-02-30' is not a date"),
        (("2025-02-28", "45716"), "line 3: '45716' is another kind of time"),
        (("Jan 5", "Jan 6"), "line 2: 'Jan 5' is not a date"),
        (("30.1", "1.2"), "line 2: '30.1' is not a date"),
        (("Jan-30", "Jan-31", "Feb-01"), "line 2: 'Jan-30' needs its year"),
    ],
)
def test_day_and_month_are_never_guessed(texts, cause):
    with pytest.raises(TableError, match=cause):
        timeline(*texts)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("2024-12", "2024-12-31"),
        ("Dec 2024", "2024-12-31"),
        ("Q4 2024", "2024-12-31"),
        ("2025-W01", "2025-01-05"),
        ("Wednesday 1 January 2025", "2025-01-01"),
        ("20250101", "2025-01-01"),
    ],
)
def test_until_takes_in_all_of_a_period(text, last):
    found = timeline(*map(str, DAYS))
    assert found.labels[found.first_after(text, "--until") - 1] == last


def test_the_order_can_be_said_but_is_not_assumed_for_an_option():
    assert timeline("01/02/2025", order="mdy").labels == ["2025-01-02"]
    assert timeline("01/02/2025", order="dmy").labels == ["2025-02-01"]
    with pytest.raises(TableError, match="--from '01/02/2025' could have the day or the month"):
        timeline("2025-01-02").first_from("01/02/2025", "--from")


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-7", "1.234"),
        ("1,234.50", "(7)", "1.234"),
        ("1.234,5", "\N{MINUS SIGN}7", "1,234"),
        ("1\N{NO-BREAK SPACE}234,5 €", "7-", "1,234"),
        ("$1'234.5", "-$7", "1234e-3"),
    ],
)
def test_one_clear_number_settles_the_others(cells):
    assert numbers(*cells) == [1234.5, -7, 1.234]


@pytest.mark.parametrize("group", ",.")
def test_thousands_are_told_from_decimals_or_asked_about(group):
    whole = list(range(950, 1300, 25))
    assert numbers(*(f"{n:,}".replace(",", group) for n in whole)) == whole
    with pytest.raises(TableError, match=r"line 2: .* may mark decimals or thousands"):
        numbers(f"1{group}250", f"3{group}125", separator=";")
    assert numbers(f"1{group}250", separator=";", mark=group) == [1.25]


@pytest.mark.parametrize("cell", ["inf", "1e99", "1.2.3", "12 3", "1_000", "--5", "#DIV/0!", "."])
def test_what_is_no_number_is_named(cell):
    with pytest.raises(TableError, match="line 3"):
        numbers("1.5", cell)


@pytest.mark.parametrize(
    "text",
    [
        "Sales, by day,\nMade: 2025-01-01,,\n\nday,a,b\n1,2,3\n,,\nday,a,b\n4,5,6\nSource: us\n",
        "\ufeff# a comment\r\nday; a ;b\r\n1;2;3\r\n# another\r\n4;5;6;;",
        'day\ta\tb\r"1"\t2\t3\r4\t5\t6\r',
    ],
)
def test_only_the_table_is_read(tmp_path, text):
    (tmp_path / "f.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "f.csv", 1 << 20)
    assert table.headings == ["day", "a", "b"]
    assert [cells for _, cells in table.rows()] == [list("123"), list("456")]


def test_a_file_over_the_limit_is_not_parsed(tmp_path):
    (tmp_path / "f.csv").write_bytes(b"\xff" * ((1 << 20) + 1))
    with pytest.raises(TableError, match="limit of 1 MB"):
        read_table(tmp_path / "f.csv", 1 << 20)
