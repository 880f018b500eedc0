"""Choose keepers: the best set under a budget, to pin, reject, compare and export."""

import streamlit as st

from subsetlab.core.album import keepers
from subsetlab.core.album.keepers import Album
from subsetlab.core.labelling.project import Project
from subsetlab.core.wording import counted, listed
from subsetlab.pages.widgets.album import album_cards
from subsetlab.pages.widgets.background import collection_status, finished_job, start_job
from subsetlab.pages.widgets.exports import exports
from subsetlab.pages.widgets.first_steps import go_to_label, label_first
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import action, empty_state, heading, notice, plain

_PER_PAGE = 30


def show() -> None:
    project = current_project()
    with st.spinner("Choosing the keepers"):
        trained = project.labeller.model()
        album = Album(project, trained) if trained else None
    if album is None:
        heading("Choose keepers", "The best set of your whole collection.")
        label_first("There is no model yet", "Label a few grids, and the rest is sorted for you.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        with st.container(key="prompt"):
            heading("Choose keepers", _tally(album))
        _culling(project, album)
    with st.container():
        if album.unscored:
            waiting = counted(album.unscored, "image")
            notice(f"{waiting} will be scored once their features are ready.")
            collection_status(project.collection, project.labeller.settings.features)
        _deleted(project, album)
        _round(project)
    kept, left_out, export = st.tabs(["Album", "Left out", "Export"], key="tab", on_change="rerun")
    if export.open:
        with export:
            exports(project, album)
        return
    with kept if kept.open else left_out:
        _cards(project, album, bool(kept.open))


def _tally(album: Album) -> str:
    kept = [album.verdict(item) for item in album.keepers(by_time=False)]
    model = album.trained.predictor.title
    own = sum(verdict.decided_by == "person" for verdict in kept)
    return (
        f"Keeping {len(kept):,} of {album.count:,}: "
        f"{own:,} picked by you, and {len(kept) - own:,} by the model ({model})."
    )


def _culling(project: Project, album: Album) -> None:
    state, now = st.session_state, album.culling
    state.update(budget=now.budget, variety=now.variety)

    def store(name: str) -> None:
        keepers.change_culling(project, **{name: state[name]})

    st.number_input(
        "Budget",
        min_value=1,
        value=None,
        placeholder="All I like",
        key="budget",
        on_change=action(store, "budget"),
        width=140,
    )
    st.select_slider(
        "From my favourites to covering everything",
        list(keepers.VARIETIES),
        key="variety",
        on_change=action(store, "variety"),
        disabled=now.budget is None,
        help=None if now.budget else "Set a budget first.",
        width=330,
    )


def _deleted(project: Project, album: Album) -> None:
    if album.deleted:
        names = [album.collection.items[item].name for item in sorted(album.deleted)]
        with st.container(horizontal=True, vertical_alignment="center"):
            plain(f"Left out, as no longer in their folder: {listed(names)}.", muted=True)
            if st.button("Look for renamed files"):
                start_job("renamed", project.find_renamed)
                st.rerun()
    finished_job("renamed")


def _round(project: Project) -> None:
    if not (rounds := project.rounds()):
        return
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        plain(
            f"Round {len(rounds) + 1} chooses among the last round's {len(rounds[-1]['items']):,} "
            "keepers, and Label shows only those."
        )
        if st.button("Pick among them", icon=":material/grid_view:"):
            go_to_label()
        st.button(f"Back to round {len(rounds)}", on_click=action(keepers.end_round, project))


def _cards(project: Project, album: Album, kept: bool) -> None:
    state = st.session_state
    state["near_copies"] = album.culling.near_copies
    with st.container(horizontal=True, vertical_alignment="center"):
        order = kept and st.segmented_control(
            "Order",
            ["In time order", "Best first"],
            default="In time order",
            required=True,
            label_visibility="collapsed",
        )
        st.toggle(
            "Allow near-copies",
            key="near_copies",
            on_change=action(
                lambda: keepers.change_culling(project, near_copies=state["near_copies"])
            ),
        )
        st.space("stretch")
        st.button(
            "Undo",
            icon=":material/undo:",
            on_click=action(keepers.undo, project.journal),
            disabled=not keepers.can_undo(project.journal),
            help="Take back the last pin or rejection.",
        )
        if kept:
            st.button(
                "Another round",
                icon=":material/filter_list:",
                on_click=action(album.start_round),
                help="Choose again, among these keepers alone.",
            )
    items = album.keepers(order == "In time order") if kept else album.left_out()
    cards, pages = st.container(), -(-len(items) // _PER_PAGE)
    key = f"album.{kept}.{hash(project.folder)}"
    if state.get(f"{key}.page", 1) > pages:
        state[f"{key}.page"] = max(pages, 1)
    page = st.pagination(pages, key=f"{key}.page", max_visible_pages=5) if pages > 1 else 1
    with cards:
        album_cards(album, items[(page - 1) * _PER_PAGE : page * _PER_PAGE], key)
        if not items:
            empty_state("Nothing here", "Change the budget, or look at the other tab.")
