"""A study's report: its notes, tables, figures and pictures, each with a download."""

from functools import partial
from pathlib import Path

import streamlit as st

from subsetlab.core.workflows.experiments import (
    Figure,
    Picture,
    Report,
    Table,
    number_formats,
    report_archive,
)
from subsetlab.pages.widgets.text import literal, plain

_MOST_ROWS_UNSCROLLED = 16
# On a phone a sheet of images scrolls sideways, rather than shrink until nothing can be seen.
_STYLE = """<style>
[class*="st-key-report-picture-"] { overflow-x: auto }
[class*="st-key-report-picture-"] img { min-width: 760px }
</style>"""


def show_report(report: Report, folder: Path) -> None:
    st.html(_STYLE)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(literal(report.title), anchor=False)
        st.download_button(
            "Download all",
            partial(report_archive, folder),
            f"{folder.name}.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
            help="Tables as CSV, figures, and one page that opens offline.",
        )
    first, *others = report.notes or [""]
    plain(first)
    if others:
        with st.expander("How it was done"):
            for note in others:
                plain(note)
    for item in report.items:
        with st.container(border=True):
            _item(item, folder)
    for credit in report.credits:
        plain(credit, muted=True)


def _item(item: Table | Figure | Picture, folder: Path) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(literal(item.title), anchor=False)
        if not isinstance(item, Figure):
            path = folder / f"{item.name}.{'csv' if isinstance(item, Table) else 'png'}"
            st.download_button(
                path.suffix[1:].upper(),
                path.read_bytes,
                path.name,
                key=f"download-{item.name}",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
    if item.caption:
        plain(item.caption, muted=True)
    if isinstance(item, Table):
        st.dataframe(
            item.frame.style.format(number_formats(item.frame), na_rep=""),
            key=f"table-{folder.name}-{item.name}",  # or it keeps another report's column widths
            hide_index=True,
            placeholder="",
            height="content" if len(item.frame) <= _MOST_ROWS_UNSCROLLED else "auto",
            alt=item.title,
        )
    elif isinstance(item, Figure):
        st.plotly_chart(
            item.figure, key=f"figure-{item.name}", alt=item.title, config={"displayModeBar": False}
        )
    else:
        with st.container(key=f"report-picture-{item.name}"):
            st.image(str(folder / f"{item.name}.png"), alt=item.title)
