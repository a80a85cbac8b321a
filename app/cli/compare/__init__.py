"""`banditd compare`: its options."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from ...errors import InvalidError
from ..options import AsJson
from ..tables.options import READING, DecimalMark
from ..terminal import check_plot, fail, print_json, progress_bars, typed


def _column(role: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = Option(
        metavar="COLUMN", help=f"Has the {role}.", show_default="found", rich_help_panel=READING
    )
    return option


def compare(
    file: Annotated[
        Path, typer.Argument(help="A CSV of unit, time and value, or with a column for each unit.")
    ],
    treated: Annotated[list[str], Option(metavar="NAME", help="A changed unit. Repeatable.")],
    start: Annotated[
        str | None,
        Option("--from", metavar="TIME", help="The first treated time. Without it, plan a test."),
    ] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="The last time to use.", show_default="the file's")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="No control, such as a substitute. Repeatable."),
    ] = None,
    scale: Annotated[
        Literal["ratio", "difference"],
        Option(help="The effect in percent, or in the values' own unit."),
    ] = "ratio",
    length: Annotated[
        list[int] | None,
        Option(min=1, metavar="TIMES", help="Of the planned test. Repeatable."),
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw actual and counterfactual in this PNG, SVG or PDF.")
    ] = None,
    as_json: AsJson = False,
    unit: Annotated[str | None, _column("units")] = None,
    time: Annotated[str | None, _column("times")] = None,
    value: Annotated[str | None, _column("values")] = None,
    gaps: Annotated[
        Literal["zero", "skip"] | None,
        Option(help="Whether a missing value is 0 or unknown.", rich_help_panel=READING),
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        Option(help="The order in dates, if none of them shows it.", rich_help_panel=READING),
    ] = None,
    decimal: DecimalMark = None,
) -> None:
    """Measure a change that was not randomized, against units that did not get it."""
    from ...analysis.compare.forecasting import forecast
    from ...analysis.compare.measuring import measure
    from .layouts import Columns
    from .printing import print_result
    from .series_file import Request, read_series

    if length and start is not None:
        fail("--length is for planning; with --from, end the test with --until.")
    if plot:
        check_plot(plot)
    request = Request(
        treated=[typed(name) for name in treated],
        excluded=[typed(name) for name in exclude or []],
        start=start,
        end=until,
        scale=scale,
        columns=Columns(*(name and typed(name) for name in (unit, time, value))),
        gaps=gaps,
        dates=dates,
        decimal=decimal,
    )
    try:
        with progress_bars() as track:
            series, first_treated = read_series(file, request, partial(track, "Reading"))
            result = (
                forecast(series, length or [], scale, track)
                if first_treated is None
                else measure(series, first_treated, scale, track)
            )
    except InvalidError as error:
        fail(f"{file}: {error}.")
    (print_json if as_json else print_result)(result)
    if plot:
        from .plotting import draw

        try:
            draw(result, plot)
        except OSError as error:
            fail(f"Cannot write {plot}: {error.strerror}.")
