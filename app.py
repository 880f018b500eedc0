"""The Streamlit entry point."""

import streamlit as st

from subsetlab.pages.navigation import run
from subsetlab.pages.server.for_class import class_middleware
from subsetlab.pages.startup import lifespan

# Given a function, Streamlit never runs a file in pages/ by itself, not even for a deep link.
app = st.App(run, lifespan=lifespan, middleware=class_middleware())

if __name__ == "__main__":  # as under Streamlit's AppTest
    run()
