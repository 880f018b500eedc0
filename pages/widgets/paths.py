"""Asking for a path on the machine that runs the app."""

import streamlit as st


def path_form(key: str, label: str, verb: str, value: str = "", example: str = "") -> str | None:
    """What was typed, in the run in which it is submitted."""
    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(label, value, placeholder=example)
        return typed if st.form_submit_button(verb) else None
