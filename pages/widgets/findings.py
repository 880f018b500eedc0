"""What a set-aware model has learnt, in sentences with example tiles."""

import streamlit as st

from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.trainer import Trained
from subsetlab.pages.widgets.text import literal, plain
from subsetlab.pages.widgets.tiles import tiles


def findings(collection: Collection, trained: Trained) -> None:
    for finding in trained.predictor.explain(trained.features.matrix, trained.examples):
        with st.container(border=True):
            st.markdown(f"**{literal(finding.sentence)}**")
            for caption, items in finding.groups:
                plain(caption, muted=True)
                tiles(collection, items, size=72)
