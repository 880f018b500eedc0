"""What every page of the menu shows, in a class, until the lecturer's secret is given."""

import streamlit as st

from subsetlab.core.workflows.classroom import access
from subsetlab.pages.widgets.session import known_device, network_address
from subsetlab.pages.widgets.text import action, heading, stylesheet


def show() -> None:
    stylesheet("classroom/student.css")
    heading(
        "Lecturer's sign-in", f"{access.REFUSAL} The secret is in the terminal that runs the class."
    )
    with st.form("sign-in", clear_on_submit=True, border=False):
        st.text_input("Secret", key="secret", type="password", autocomplete="off", max_chars=40)
        st.form_submit_button("Sign in", type="primary", width="stretch", on_click=action(_sign_in))
    st.html('<p class="sl-muted">A student? <a href="/join">Go to the class</a>.</p>')


def _sign_in() -> None:
    if classroom := access.running():
        classroom.authenticator.sign_in(
            known_device(), st.session_state["secret"], network_address()
        )
