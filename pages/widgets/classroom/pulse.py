"""Redraw a page when the class or its connection changes, with no rerun until then."""

import streamlit as st

from subsetlab.pages.widgets.text import asset


def pulse(now: str) -> None:
    component = st.components.v2.component("subsetlab_pulse", js=asset("classroom/pulse.js"))
    component(key="pulse", data={"pulse": now}, on_changed_change=lambda: None)
