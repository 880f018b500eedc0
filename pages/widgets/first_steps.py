"""The empty state of every page that needs examples."""

import streamlit as st

from subsetlab.pages.navigation import go_to
from subsetlab.pages.widgets.text import empty_state


def label_first(title: str, advice: str) -> None:
    empty_state(title, advice)
    with st.container(horizontal_alignment="center"):
        if st.button("Label a grid", type="primary", icon=":material/grid_view:"):
            go_to_label()


def go_to_label() -> None:
    go_to("label")
