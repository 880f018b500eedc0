"""The menu, and what every page has around it."""

from functools import partial
from importlib import import_module

import streamlit as st

from subsetlab.core import lazy
from subsetlab.core.classroom import access
from subsetlab.core.paths import ASSETS
from subsetlab.pages.startup import warm_up
from subsetlab.pages.widgets.text import asset, errors_shown, show_flash, stylesheet

# Section, then each page's module, title and icon. The module's name is also its address.
MENU = {
    "": [
        ("label", "Label", "grid_view"),
        ("predictions", "Predictions", "star"),
        ("progress", "Progress", "show_chart"),
        ("history", "History", "history"),
    ],
    "Your data": [
        ("photos", "Photos", "photo_library"),
        ("keepers", "Keepers", "trophy"),
        ("tables", "Tables", "table"),
    ],
    "Teach": [
        ("demo", "Demo", "smart_toy"),
        ("present", "Present", "co_present"),
        ("lesson", "Lesson", "school"),
        ("how_it_works", "How it works", "function"),
        ("classroom", "Class", "groups"),
    ],
    "Research": [("experiments", "Experiments", "science")],
}
_HOME = "home"  # Streamlit serves the default page at / alone, so /label needs a page of its own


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


def page(name: str, title: str, icon: str) -> "st.Page":
    return st.Page(
        partial(_show, name),
        title=title,
        icon=f":material/{icon}:",
        url_path=_HOME if name == "label" else name,
        default=name == "label",
    )


def _menu() -> "st.Page":
    menu = {section: [page(*entry) for entry in entries] for section, entries in MENU.items()}
    label = partial(_show, "label")
    menu[""].append(st.Page(label, title="Label", url_path="label", visibility="hidden"))
    return st.navigation(menu, position="top")


def _show(name: str) -> None:
    # Imported when visited, so that the first grid waits for no other page's libraries.
    load = import_module if name == "label" else lazy.load
    load(f"subsetlab.pages.{name}").show()
