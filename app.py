"""The Streamlit entry point."""

import streamlit as st

from subsetlab.pages.navigation import run
from subsetlab.pages.server import suggestions
from subsetlab.pages.server.launch import access_middleware
from subsetlab.pages.startup import lifespan
from subsetlab.pages.widgets.teaching.plotly_script import PLOTLY_ROUTE

# Given a function, Streamlit never runs a file in pages/ by itself, not even for a deep link.
app = st.App(
    run, lifespan=lifespan, routes=[suggestions.ROUTE, PLOTLY_ROUTE], middleware=access_middleware()
)

if __name__ == "__main__":  # as under Streamlit's AppTest
    run()
