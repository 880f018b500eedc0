"""The menu, and what every page has around it."""

from functools import partial
from importlib import import_module
from itertools import chain

import streamlit as st

from subsetlab.core import lazy
from subsetlab.core.classroom import access
from subsetlab.core.paths import ASSETS
from subsetlab.pages.startup import warm_up
from subsetlab.pages.widgets.text import asset, errors_shown, show_flash, stylesheet

# By section: each page's module, address, title and icon. Links that were handed out hold the
# addresses, so those do not change with the titles.
MENU = {
    "": [
        ("label", "home", "Label", "grid_view"),
        ("see_predictions", "predictions", "See predictions", "star"),
        ("track_progress", "progress", "Track progress", "show_chart"),
        ("compare_learners", "compare", "Compare learners", "leaderboard"),
        ("review_history", "history", "Review history", "history"),
    ],
    "Your data": [
        ("add_photos", "photos", "Add photos", "photo_library"),
        ("finish_labelling", "results", "Finish labelling", "fact_check"),
        ("choose_keepers", "keepers", "Choose keepers", "trophy"),
        ("learn_from_tables", "tables", "Learn from tables", "table"),
    ],
    "Teach": [
        ("give_lesson", "lesson", "Give a lesson", "co_present"),
        ("classroom", "classroom", "Run a class on phones", "groups"),
        ("race_learners", "demo", "Race two learners", "smart_toy"),
        ("step_through_solver", "how_it_works", "Step through the solver", "function"),
        ("show_leaderboard", "leaderboard", "Show a leaderboard", "social_leaderboard"),
    ],
}


def run() -> None:
    logo = str(ASSETS / "logo.svg")
    st.set_page_config(page_icon=logo, layout="wide")
    chosen = _menu()
    st.set_page_config(page_title=f"{chosen.title} · Subset Lab")
    st.logo(logo)
    stylesheet("app.css")
    if access.shared:
        with st.container(key="signed-in"):
            hidden = "<style>:has(> .st-key-signed-in) { display: none; }</style>"
            script = f"<script>{asset('classroom/signed_in.js')}</script>"
            st.html(hidden + script, unsafe_allow_javascript=True)
    show_flash()
    try:
        with errors_shown():
            chosen.run()
    finally:
        warm_up()


def go_to(module: str) -> None:
    """Switch to the page that this module shows."""
    entry = next(entry for entry in chain(*MENU.values()) if entry[0] == module)
    st.switch_page(_page(*entry))


def _page(module: str, address: str, title: str, icon: str) -> "st.Page":
    show, icon = partial(_show, module), f":material/{icon}:"
    return st.Page(show, title=title, icon=icon, url_path=address, default=module == "label")


def _menu() -> "st.Page":
    menu = {section: [_page(*entry) for entry in entries] for section, entries in MENU.items()}
    # Streamlit serves the default page at / alone, so /label needs a page of its own.
    label = partial(_show, "label")
    menu[""].append(st.Page(label, title="Label", url_path="label", visibility="hidden"))
    return st.navigation(menu, position="top")


def _show(name: str) -> None:
    # Imported when visited, so that the first grid waits for no other page's libraries.
    load = import_module if name == "label" else lazy.load
    load(f"subsetlab.pages.{name}").show()
