"""The menu, and what every page has around it."""

from functools import partial
from importlib import import_module

import streamlit as st

from subsetlab.core.paths import ASSETS
from subsetlab.pages.widgets.text import errors_shown, show_flash, stylesheet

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
    ],
    "Research": [("experiments", "Experiments", "science")],
}


def run() -> None:
    logo = str(ASSETS / "logo.svg")
    st.set_page_config(page_icon=logo, layout="wide")
    menu = {section: [page(*entry) for entry in entries] for section, entries in MENU.items()}
    chosen = st.navigation(menu, position="top")
    st.set_page_config(page_title=f"{chosen.title} · Subset Lab")
    st.logo(logo)
    stylesheet("app.css")
    show_flash()
    with errors_shown():
        chosen.run()


def page(name: str, title: str, icon: str) -> "st.Page":
    return st.Page(
        partial(_show, name),
        title=title,
        icon=f":material/{icon}:",
        url_path=name,
        default=name == "label",
    )


def _show(name: str) -> None:
    # Imported when visited, so that the first grid does not wait for every page's libraries.
    import_module(f"subsetlab.pages.{name}").show()
