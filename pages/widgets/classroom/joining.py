"""What a student is told before joining, and the code that lets them in."""

import streamlit as st

from subsetlab.core.workflows.classroom.room import Room
from subsetlab.pages.widgets.session import known_device, network_address
from subsetlab.pages.widgets.text import action, heading

_TERMS = """<ul class="sl-terms">
<li><b>You get a made-up name.</b> Nobody asks for yours.</li>
<li><b>The screen in front shows that name and your model's curve.</b> It shows your own picks,
and whose taste is like yours, only if you switch that on.</li>
<li><b>Your picks help to train one model for the class.</b> The lecturer can download them,
with how long each grid took, under the made-up name.</li>
<li><b>You can erase your data</b> at any time, under “Your data”.</li>
</ul>"""


def join_form(room: Room) -> None:
    heading(
        "Join the class", "Pick from grids of pictures, and a model of your own learns from you."
    )
    with st.form("join", border=False):
        from_link = st.query_params.get("code", "")[:20]
        st.text_input("Class code", from_link, key="class-code", max_chars=20, autocomplete="off")
        st.form_submit_button("Join", type="primary", width="stretch", on_click=action(_join, room))
    st.html(_TERMS)
    st.html('<p class="sl-muted">The lecturer? <a href="/classroom">Sign in</a>.</p>')


def _join(room: Room) -> None:
    room.join(known_device(), st.session_state["class-code"], network_address())
