"""The board's controls, pressed without a browser."""

import pytest
from streamlit.testing.v1 import AppTest

from subsetlab.core.workflows.classroom import access, codes
from support.classroom import admit


def board(view):
    page = AppTest.from_string("from subsetlab.pages.classroom import show\nshow()")
    page.session_state["view"] = view
    return page.run(timeout=120)


def press(page, label):
    next(button for button in page.button if button.label == label).click().run(timeout=120)
    assert not page.exception


@pytest.fixture
def lecturer(classroom, monkeypatch):
    device = codes.new_token()
    classroom.authenticator.sign_in(device, classroom.authenticator.secret, "")
    monkeypatch.setattr(access, "_running", classroom)
    monkeypatch.setattr("subsetlab.pages.widgets.session.device", lambda: device)
    return device


def test_without_a_class_the_page_says_how_to_start_one():
    assert board("Join").code[0].value == "subsetlab --classroom"


def test_the_projects_images_are_a_deliberate_choice(room, lecturer, photo_project, monkeypatch):
    where = "subsetlab.pages.widgets.classroom.round_form.current_project"
    monkeypatch.setattr(where, lambda: photo_project)
    page = board("Round")
    press(page, "Start the round")
    assert room.images.drawn
    page.radio[0].set_value(True).run(timeout=120)
    assert any("consent" in part.proto.body for part in page.get("html"))
    press(page, "Start the round")
    assert len(room.images.items) == len(photo_project.collection.items)


def test_managing_the_class(classroom, room, lecturer):
    leaver, stayer = admit(room), admit(room)
    code, secret, page = room.plan.code, classroom.authenticator.secret, board("Manage")
    page.multiselect[0].select(leaver.pseudonym)
    for label in ("Erase their data", "Change the code", "Replace the secret"):
        press(page, label)
    page.number_input[0].set_value(7).run(timeout=120)
    assert (room.seats, room.plan.places) == ([stayer], 7)
    assert room.plan.code != code and classroom.authenticator.secret != secret


def test_a_button_drawn_before_signing_out_does_nothing_after(classroom, room, lecturer):
    seat, page = admit(room), board("Manage")
    classroom.authenticator.sign_out(lecturer)
    next(each for each in page.button if each.label == "Erase and start anew").click().run()
    assert room.seats == [seat]
