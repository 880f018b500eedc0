"""The menu, and what every page has around it."""

from functools import partial
from importlib import import_module

import streamlit as st

from subsetlab.core.paths import ASSETS
from subsetlab.core.workflows.classroom import access
from subsetlab.pages.widgets.session import is_trusted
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
        ("classroom", "Class", "groups"),
    ],
    "Research": [("experiments", "Experiments", "science")],
}
_HOME = "home"  # Streamlit serves the default page at / alone, so /label needs a page of its own


def run() -> None:
    logo = str(ASSETS / "logo.svg")
    st.set_page_config(page_icon=logo, layout="wide")
    chosen = _menu() if is_trusted() else _student_pages()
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
        url_path=_HOME if name == "label" else name,
        default=name == "label",
    )


def _menu() -> "st.Page":
    menu = {section: [page(*entry) for entry in entries] for section, entries in MENU.items()}
    menu[""].append(_unlisted("label", "Label", "label"))
    if access.running():
        menu[""].append(_unlisted("student", "Class", "join"))
    return st.navigation(menu, position="top")


def _student_pages() -> "st.Page":
    """Each address of the menu asks for the secret instead, and opens once it is given."""
    names = (name for entries in MENU.values() for name, _, _ in entries)
    pages = [
        st.Page(partial(_show, "student"), title="Class", url_path=_HOME, default=True),
        _unlisted("student", "Class", "join"),
        *(_unlisted("sign_in", "Sign in", name) for name in names),
    ]
    return st.navigation(pages, position="hidden")


def _unlisted(name: str, title: str, address: str) -> "st.Page":
    return st.Page(partial(_show, name), title=title, url_path=address, visibility="hidden")


def _show(name: str) -> None:
    # Imported when visited, so that the first grid does not wait for every page's libraries.
    import_module(f"subsetlab.pages.{name}").show()
