"""What a study found: effects, the bias of position, shared taste, the people, and the files."""

import math
from collections.abc import Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from subsetlab.core.charts import Series
from subsetlab.core.classroom.analysis import results as analysis
from subsetlab.core.classroom.analysis.effects import Effects, in_readable_units
from subsetlab.core.classroom.analysis.people import pick_rates, shared_taste
from subsetlab.core.classroom.analysis.results import Analysis, Included
from subsetlab.core.wording import counted
from subsetlab.pages.server.downloads import STUDY, file_address
from subsetlab.pages.widgets.charts import GREY, PURPLE, line_chart, show_chart
from subsetlab.pages.widgets.classroom.lecturer import chosen_round, download_links, lecturers_room
from subsetlab.pages.widgets.text import (
    empty_state,
    errors_kept,
    errors_shown,
    notice,
    plain,
    section,
    stylesheet,
)


def round_results() -> None:
    room = lecturers_room()
    with st.container(horizontal=True, vertical_alignment="center"):
        number = chosen_round(room)
        st.button("Refresh", icon=":material/refresh:")
        plain("This shows each person's results: keep it off the projector.", muted=True)
    answers = room.answers(number)
    if not (answers["kind"] == "main").any():
        empty_state("No answers yet", "Results appear here once people have answered some grids.")
        return
    stylesheet("classroom/results.css")
    attached = room.folder.attributes(number)
    attributes = _choose_attributes(answers, room.attributes(number), attached)
    with st.container(horizontal=True):
        failed = (answers["kind"] == "check").any() and not st.toggle(
            "Leave out people who failed an attention check", value=True
        )
        unfinished = answers["finished"].notna().any() and not st.toggle(
            "Leave out people who have not finished", value=True
        )
    included = Included(bool(failed), bool(unfinished))
    results, effects = Analysis(answers, attributes, included), None
    notice(results.groups())
    if results.analysed["trials"].any():
        effects = _findings(results)
    with st.container(border=True):
        _people(results)
    with st.container(border=True):
        section("Files", "The long table is for mlogit and xlogit: cluster their errors by id.")
        files = {
            title: file_address(number, file, list(attributes), included)
            for file, title in analysis.FILES.items()
            if effects or file != "effects"
        }
        if room.round_numbered(number).study:
            files["This round's study file"] = file_address(number, STUDY)
        download_links(files)


def _findings(results: Analysis) -> Effects | None:
    effects = None
    with st.container(border=True):
        section(
            "What was picked", "How each attribute multiplies the odds, for the average person."
        )
        with errors_shown():
            _attribute_effects(effects := _effects(results.digest, results))
    left, right = st.columns(2, border=True)
    with left:
        _position(results, effects)
    with right:
        _shared_taste(results, effects)
    return effects


def _choose_attributes(
    answers: pd.DataFrame, built_in: Mapping[str, Mapping[str, object]], path: Path
) -> pd.DataFrame:
    upload = f"analysis.{path.stem}"  # so that one round's table is never offered to another

    def attach() -> None:
        if file := st.session_state[upload]:
            with errors_kept():
                analysis.attach_attributes((file.name, file.getvalue()), answers, path)

    attributes, notes = analysis.item_attributes(answers, built_in, path)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        usual = analysis.usual_attributes(attributes)
        chosen = st.multiselect("Attributes", list(attributes), usual, placeholder="None")
        with st.popover("Attach a table", icon=":material/attach_file:"):
            plain(
                "A CSV file or workbook: the column item, then numbers or categories.", muted=True
            )
            st.code(f"item,price,colour\n{answers['item'].iloc[0]},4.5,red", None)
            st.file_uploader("Item attributes", key=upload, on_change=attach)
            if path.exists():
                st.button(
                    "Remove the attached table", on_click=partial(path.unlink, missing_ok=True)
                )
    for note in notes:
        plain(note, muted=True)
    return attributes[chosen]


@st.cache_resource(max_entries=1, show_spinner="Estimating the effects")
def _effects(digest: int, _results: Analysis) -> Effects:
    """Kept by ``digest``, since a large study takes seconds. It names nobody."""
    return _results.effects()


def _attribute_effects(effects: Effects) -> None:
    if effects.attributes.empty:
        notice("Choose attributes, or attach a table of them, to see their effects.")
    else:
        _intervals(effects.attributes)
        plain(
            f"From {counted(effects.grids, 'grid')} by {effects.people:,} people. Lines are 95% "
            "intervals for people like these, shown these items. "
            + (
                "People differ: a pale band holds about two in three of them."
                if effects.people_differ
                else "No difference between people was found."
            )
            + " The effects allow for position." * effects.position_matters,
            muted=True,
        )
    for note in effects.notes:
        plain(note, muted=True)


def _intervals(table: pd.DataFrame) -> None:
    table = in_readable_units(table)
    ends = [abs(end) for end in (*table["low"], *table["high"])]
    reach = math.log(next((n for n in (1.5, 2, 3, 5, 10, 20, 50) if math.log(n) >= max(ends)), 100))
    rows = "".join(_interval(row, reach) for row in table.itertuples())
    ticks = "".join(f"<small>{_odds(at)}</small>" for at in (-reach, 0, reach))
    axis = f'<span></span><span class="sl-axis">{ticks}</span><span></span>'
    st.html(f'<div class="sl-effects">{rows}<div aria-hidden="true">{axis}</div></div>')


def _interval(row: Any, reach: float) -> str:
    def bar(kind: str, low: float, high: float) -> str:
        left, right = (min(max(50 + 50 * end / reach, 0), 100) for end in (low, high))
        width = f";width:{right - left:.1f}%" * (kind != "estimate")
        return f'<i class="sl-{kind}" style="left:{left:.1f}%{width}"></i>'

    name = f"{row.attribute}: {row.level}" if row.level else row.attribute
    against = f"against {row.reference}" if row.level else f"for each +{row.step:g}"
    if math.isfinite(row.low):
        spread = row.between_people_sd
        marks = bar("spread", row.effect - spread, row.effect + spread)
        marks += bar("interval", row.low, row.high) + bar("estimate", row.effect, row.effect)
        figures = f"<b>{_odds(row.effect)}</b><small>{_odds(row.low)} to {_odds(row.high)}</small>"
    elif row.direction:
        marks = bar("interval", *sorted((0, row.direction * reach)))
        way = "Picked more" if row.direction > 0 else "Picked less"
        figures = f"<b>{way}</b><small>without exception</small>"
    else:
        marks, figures = "", "<b>No estimate</b><small>others decide the picks</small>"
    tone = {1: "sl-more", -1: "sl-less"}.get(row.direction, "")
    return (
        f"<div><span>{escape(name)}<small>{escape(against)}</small></span>"
        f'<span class="sl-track {tone}" aria-hidden="true">{marks}</span>'
        f"<span>{figures}</span></div>"
    )


def _odds(log_odds: float) -> str:
    if abs(log_odds) > math.log(1000):
        return "over ×1,000" if log_odds > 0 else "under ×0.001"
    return f"×{math.exp(log_odds):.{3 if log_odds > 0 else 2}g}"


def _position(results: Analysis, effects: Effects | None) -> None:
    section("Bias of position", "The share of tiles picked at each place, in reading order.")
    rates = pick_rates(results.answers)
    positions, band = range(1, len(rates) + 1), (rates["low"], rates["high"])
    series = [
        Series("Picked", positions, rates["selected"], colour=PURPLE, band=band),
        Series("With no bias", positions, rates["chance"], colour=GREY, dash="dash"),
    ]
    figure = line_chart(series, x_title="Position", x_range=(1, 2))
    show_chart(figure, "analysis.position", "Share picked at each position", height=200)
    if effects:
        _intervals(effects.position)


def _shared_taste(results: Analysis, effects: Effects | None) -> None:
    section("Shared or individual", "Of the taste that holds when an item is seen again.")
    if taste := shared_taste(results.answers):
        _split(taste.share)
        plain(
            "Two people's verdicts on an item are compared with one person's two verdicts. "
            f"The 95% interval for the shared part is {taste.low:.0%} to {taste.high:.0%}.",
            muted=True,
        )
    else:
        notice(
            "This needs people who see items twice, and agree with themselves. Repeat some grids."
        )
    if effects and effects.shared is not None:
        plain("Of the taste that the attributes explain:", muted=True)
        _split(effects.shared)


def _split(shared: float) -> None:
    percent = round(100 * shared)
    st.html(
        f'<p class="sl-split-labels"><span><b>{percent}%</b> shared</span>'
        f"<span><b>{100 - percent}%</b> individual</span></p>"
        f'<div class="sl-split"><i style="width:{percent}%"></i></div>'
    )


def _people(results: Analysis) -> None:
    section("People", "Consistency is the share of picks that were made again in a repeated grid.")
    people = results.people.sort_values("checks_failed", ascending=False, kind="stable")
    columns: dict[str, Any] = {
        "participant": "Participant",
        "trials": "Trials",
        "median_seconds": st.column_config.NumberColumn("Median time", format="%.1f s"),
    }
    if people["finished"].notna().any():
        columns |= {"finished": "Finished", "analysed": "Analysed"}
    if people["checks"].any():
        columns |= {"checks_failed": "Checks failed", "checks": "Checks"}
        if failed := (people["checks_failed"] > 0).sum():
            warning = f"{failed:,} of {len(people):,} failed a check, and are listed first."
            notice(warning, "warning")
        else:
            notice("Nobody failed a check.", "success")
    if people["repeats"].any():
        people[["consistency", "chance"]] *= 100
        columns["consistency"] = st.column_config.ProgressColumn(
            "Consistency", format="%.0f%%", min_value=0, max_value=100, color="primary"
        )
        columns["chance"] = st.column_config.NumberColumn("By chance", format="%.0f%%")
    if len(repeated := results.analysed.dropna(subset="consistency")):
        plain(
            f"Among the {len(repeated):,} analysed who met a repeat, mean consistency is "
            f"{repeated['consistency'].mean():.0%}, against {repeated['chance'].mean():.0%} by "
            "chance."
        )
    st.container(key="people").dataframe(
        people[list(columns)], hide_index=True, column_config=columns
    )
