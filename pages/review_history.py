"""Review history: every example, to filter, change, delete or restore."""

import secrets
from datetime import datetime
from functools import partial

import streamlit as st

from subsetlab.core.cycle.loop import items_at
from subsetlab.core.cycle.record import Grid
from subsetlab.core.labelling import history
from subsetlab.core.labelling.exporting import choices_csv, file_stem
from subsetlab.core.labelling.project import Project
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.exports import download
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.picker import Action, GridView, Look, picker
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import action, empty_state, heading, notice, plain
from subsetlab.pages.widgets.tiles import Tile, tiles

_PER_PAGE = 6
_CONTRADICTIONS_SHOWN = 18


def show() -> None:
    project = current_project()
    grids = project.journal.grids()
    if editing := next((g for g in grids if g.uid == st.session_state.get("editing")), None):
        _editor(project, editing)
        return
    heading(
        "Review history", "Every grid and the subset you picked. The model follows each change."
    )
    if damaged := project.journal.damaged():
        numbers = ", ".join(map(str, damaged))
        notice(f"Damaged on disk, and left out of everything: grid {numbers}.", "error")
    counts = {kind: len(history.matching(grids, (), kind)) for kind in history.FILTERS}
    if not any(counts.values()):
        label_first("No examples yet", "Each grid that you submit is kept here.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = st.pills(
            "Show",
            history.FILTERS,
            default="answered",
            required=True,
            format_func=history.FILTERS.__getitem__,
            key="history.filter",
            label_visibility="collapsed",
            wrap=True,
        )
        name = st.text_input("Image name", placeholder="Image name", label_visibility="collapsed")
        choices = partial(choices_csv, project.journal, project.collection.items)
        download("Choices CSV", choices, f"{file_stem(project)}-choices.csv", "text/csv")
        _start_afresh(project)
    plain(_tally(counts), muted=True)
    _contradictions(project, expanded=kind == "contradictory")
    _listing(project, history.matching(grids, project.collection.items, kind, name), kind)
    log = st.expander("Every change", key="log", on_change="rerun")
    if log.open:
        log.dataframe(history.change_log(project.journal), hide_index=True)


def _tally(counts: dict[str, int]) -> str:
    away = [
        f"{counts[kind]} {history.FILTERS[kind].lower()}"
        for kind in ("undone", "deleted", "archived")
        if counts[kind]
    ]
    in_use = f"{counted(counts['answered'], 'grid')} in use."
    return f"{in_use} Not in use, and restorable: {', '.join(away)}." if away else in_use


def _start_afresh(project: Project) -> None:
    count = len(project.journal.answered())
    with st.popover("Start afresh", disabled=not count, key=f"afresh.{bool(count)}"):
        plain(f"A new taste? This sets {counted(count, 'example')} aside. None is lost.")
        st.button("Set them aside", type="primary", on_click=action(project.journal.start_afresh))


def _contradictions(project: Project, expanded: bool) -> None:
    found = history.contradictions(project.journal.grids())
    if not found:
        return
    notice(
        f"{counted(len(found), 'image')} picked in one grid and passed over in another: "
        "a slip, a change of taste, or a choice that depends on what else was shown."
        + ("" if expanded else " See them under Contradictory."),
        "warning",
    )
    if expanded:
        shown = [
            Tile(c.item, caption=f"✓ in {c.picked_in[-1]}, not in {c.passed_in[-1]}")
            for c in found[:_CONTRADICTIONS_SHOWN]
        ]
        tiles(project.collection, shown, size=110)


def _listing(project: Project, grids: list[Grid], kind: str) -> None:
    if not grids:
        empty_state("No grid matches", "Try another filter, or clear the image name.")
        return
    if kind in ("undone", "deleted", "archived") and len(grids) > 1:
        restore = action(project.journal.restore, *(grid.id for grid in grids))
        st.button(f"Restore all {len(grids)}", on_click=restore)
    pages = -(-len(grids) // _PER_PAGE)
    page = st.pagination(pages, key=f"page.{kind}.{pages}") if pages > 1 else 1
    contradicted = {found.item for found in history.contradictions(project.journal.grids())}
    earlier = history.earlier_picks(project.journal)
    for grid in grids[(page - 1) * _PER_PAGE : page * _PER_PAGE]:
        with st.container(border=True, key=f"example-{grid.number}-{grid.id}"):
            with st.container(horizontal=True, vertical_alignment="center"):
                _summary(grid)
                _buttons(project, grid)
            shown = [
                Tile(
                    item,
                    "picked" if item in grid.picked else "faded",
                    _remark(grid, item, contradicted),
                )
                for item in grid.items
            ]
            tiles(project.collection, shown, size=62 if len(shown) > 40 else 88, compact=True)
            for at, picks in enumerate(earlier.get(grid.id, ())):
                _earlier(project, grid, picks, key=f"earlier.{grid.id}.{at}")


def _remark(grid: Grid, item: int, contradicted: set[int]) -> str:
    if item in contradicted and grid.state == "answered":
        return "differs"
    return "★ accepted" if grid.answer and item in grid.answer.accepted & grid.picked else ""


def _earlier(project: Project, grid: Grid, picks: history.EarlierPicks, key: str) -> None:
    whose = "Another tab's picks" if picks.late else "Earlier picks"
    with st.container(horizontal=True, vertical_alignment="center"):
        plain(f"{whose}: {counted(len(picks.picked), 'image')}", muted=True)
        st.button(
            "Use the other tab's picks" if picks.late else "Use the earlier picks",
            key=key,
            on_click=action(project.journal.edit, grid.id, picks.picked),
        )
    shown = [item for item in grid.items if item in picks.picked]
    tiles(project.collection, shown, size=48, compact=True)


def _summary(grid: Grid) -> None:
    when = datetime.fromtimestamp(grid.answered_at or grid.dealt_at)
    facts = [f"{len(grid.picked)} of {len(grid.items)} picked" if grid.answer else "skipped"]
    if grid.answer and grid.answer.predictions_accepted:
        facts.append("suggestions accepted")
    if grid.shown.sampler != "random":
        facts.append(f"{grid.shown.sampler} grid")
    if grid.answer and grid.answer.response_ms is not None:
        facts.append(f"{grid.answer.response_ms / 1000:.1f} s")
    facts.append(f"{when:%d %b %Y, %H:%M}")
    st.html(
        f'<strong>Grid {grid.number}</strong> <span class="sl-muted">{" · ".join(facts)}</span>'
    )


def _buttons(project: Project, grid: Grid) -> None:
    journal = project.journal
    if grid.state == "answered":
        st.button("Change", key=f"change.{grid.id}", on_click=_edit, args=[grid.uid])
        st.button("Delete", key=f"delete.{grid.id}", on_click=action(journal.delete, grid.id))
    elif history.can_restore(grid):
        st.button("Restore", key=f"restore.{grid.id}", on_click=action(journal.restore, grid.id))


def _edit(uid: str | None) -> None:
    """Open the editor on a grid, or close it. The browser keeps unsaved ticks under the token."""
    st.session_state.update(editing=uid, editor_token=secrets.token_hex(8))


def _editor(project: Project, grid: Grid) -> None:
    def save(answer: Action) -> None:
        project.journal.edit(grid.id, items_at(grid.items, answer.positions))
        _edit(None)

    with st.container(horizontal=True, vertical_alignment="center"):
        heading(
            f"Change grid {grid.number}", "The earlier picks stay in the history, to go back to."
        )
        st.button("Cancel", on_click=_edit, args=[None])
    view = GridView(
        project.collection,
        grid.items,
        token=f"{st.session_state['editor_token']}.{project.journal.revision()}",
        picked=grid.picked,
        look=Look(verb="Save", reserve=290),
    )
    picker(view, "editor", save)
