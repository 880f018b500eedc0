"""Keepers: review the scored collection best first, within a budget, and export it."""

from functools import partial

import streamlit as st

from subsetlab.core.workflows import keepers
from subsetlab.core.workflows.keepers import Culling, Verdict
from subsetlab.core.workflows.labelling import items_at
from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.background import collection_status
from subsetlab.pages.widgets.exports import exports
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.picker import Action, Look, Sheet, picker
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import action, empty_state, heading, notice, plain
from subsetlab.pages.widgets.tiles import Tile, tiles

_PER_PAGE, _GROUPS_PER_PAGE = 24, 8


def show() -> None:
    project = current_project()
    with st.spinner("Training"):
        trained = project.labeller.model(wait=True)
    if trained is None:
        heading("Keepers", "Your whole collection, scored and sorted.")
        label_first("There is no model yet", "Label a few grids, and the rest is sorted for you.")
        return
    with st.spinner("Scoring the collection"):
        verdicts = keepers.verdicts(project.labeller, trained)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(key="prompt"):
            heading("Keepers", _tally(verdicts, trained.predictor.title))
        _culling(project)
    if unscored := sum(verdict.score is None for verdict in verdicts):
        notice(f"{counted(unscored, 'image')} will be scored once their features are ready.")
        collection_status(project.collection, project.labeller.settings.features)
    if trained.predictor.set_aware:
        plain(
            "This model judges an image against those beside it, so each score is the image's "
            f"mean over seeded grids of {trained.grid_size}, the size trained on.",
            muted=True,
        )
    review, groups, export = st.tabs(
        ["Review", "Near-duplicates", "Export"], key="keepers", on_change="rerun"
    )
    if review.open:
        with review:
            _review(project, verdicts)
    elif groups.open:
        with groups:
            _near_duplicates(project, verdicts)
    else:
        with export:
            exports(project, trained, verdicts)


def _tally(verdicts: list[Verdict], model: str) -> str:
    kept = [verdict for verdict in verdicts if verdict.keep]
    own = sum(verdict.decided_by == "person" for verdict in kept)
    return (
        f"Keeping {len(kept):,} of {len(verdicts):,}: "
        f"{own:,} picked by you, and {len(kept) - own:,} by the model ({model})."
    )


def _culling(project: Project) -> None:
    state, now = st.session_state, keepers.culling(project.journal)
    state["budget"], state["grouping"] = now.budget, now.grouping
    store = action(
        lambda: keepers.change_culling(project.journal, Culling(state["budget"], state["grouping"]))
    )
    st.number_input(
        "Budget", 1, value=None, placeholder="No limit", key="budget", on_change=store, width=140
    )
    st.selectbox(
        "Near-duplicates",
        keepers.GROUPINGS,
        format_func=keepers.GROUPINGS.__getitem__,
        key="grouping",
        on_change=store,
        width=190,
    )


def _page(count: int, per_page: int, key: str) -> slice:
    pages = -(-count // per_page)
    page = st.pagination(pages, key=f"{key}.{pages}", max_visible_pages=5) if pages > 1 else 1
    return slice((page - 1) * per_page, page * per_page)


def _review(project: Project, verdicts: list[Verdict]) -> None:
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        view = st.segmented_control(
            "Show", keepers.VIEWS, default="Best first", required=True, label_visibility="collapsed"
        )
        listed = keepers.in_view(verdicts, view)
        shown = listed[_page(len(listed), _PER_PAGE, view)]
    if not shown:
        empty_state("Nothing here", "Change the budget, or look at another view.")
        return
    items = [verdict.item for verdict in shown]
    sheet = Sheet(
        project.collection,
        items,
        token=f"review.{hash(tuple(shown))}",
        picked={verdict.item for verdict in shown if verdict.keep},
        captions={verdict.item: _caption(verdict) for verdict in shown},
        note="Ticked images are kept. What you change here is final.",
        look=Look(verb="Save", reserve=375),
    )
    picker(sheet, "review", partial(_save, project, shown))


def _caption(verdict: Verdict) -> str:
    if verdict.reason in ("near-duplicate", "over budget", "not scored yet"):
        return verdict.reason
    return "you" if verdict.decided_by == "person" else "★ model"


def _save(project: Project, shown: list[Verdict], answer: Action) -> None:
    kept = items_at([verdict.item for verdict in shown], answer.positions)
    keepers.review(project.journal, shown, kept)
    st.toast("Saved")


def _near_duplicates(project: Project, verdicts: list[Verdict]) -> None:
    groups = keepers.bursts(verdicts)
    if keepers.culling(project.journal).grouping == "off":
        empty_state("Near-duplicates are all kept", "Choose “One of each burst” above.")
    elif not groups:
        empty_state("No keeper has a near-duplicate", "“One of each look” groups more loosely.")
    for group in groups[_page(len(groups), _GROUPS_PER_PAGE, "groups")]:
        with st.container(border=True):
            shown = [
                Tile(v.item, "picked" if v.keep else "", "kept" if v.keep else v.reason)
                for v in group
            ]
            tiles(project.collection, shown, size=120)
