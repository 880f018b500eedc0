import pytest
import streamlit as st

from subsetlab.pages.widgets.text import on_new_value


@pytest.mark.parametrize(
    ("state", "acted_on"), [({"project": "Trip"}, ["Trip"]), ({"project": "Faces"}, []), ({}, [])]
)
def test_a_replaced_widget_does_not_bring_its_old_value_back(monkeypatch, state, acted_on):
    monkeypatch.setattr(st, "session_state", state)
    values = []
    on_new_value("project", "Faces", values.append)()
    assert values == acted_on
