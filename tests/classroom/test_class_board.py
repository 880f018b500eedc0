"""The board's controls, pressed without a browser."""

from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from subsetlab.core.classroom import access, codes
from subsetlab.pages.widgets.session import DEVICE_COOKIE
from support.classroom import admit, answer, study_source


def board(view):
    page = AppTest.from_string("from subsetlab.pages.classroom import show\nshow()")
    page.session_state["view"] = view
    return page.run(timeout=120)


def press(page, label):
    next(button for button in page.button if button.label == label).click().run(timeout=120)
    assert not page.exception


@pytest.fixture
def lecturer(server, monkeypatch):
    device = codes.new_token()
    server.authenticator.sign_in(device, server.authenticator.secret, "")
    monkeypatch.setattr(access, "shared", server)
    monkeypatch.setattr("streamlit.context", SimpleNamespace(cookies={DEVICE_COOKIE: device}))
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


def test_managing_the_class(server, room, lecturer):
    leaver, stayer = admit(room), admit(room)
    code, secret, page = room.plan.code, server.authenticator.secret, board("Manage")
    page.multiselect[0].select(leaver.pseudonym)
    for label in ("Erase their data", "Change the code", "Replace the secret"):
        press(page, label)
    press(page, "Erase their data")  # a double click
    assert any("Erased 1 student." in part.proto.body for part in page.get("html"))
    page.text_input[0].set_value("7").run(timeout=120)
    assert (room.students, room.plan.places) == ([stayer], 7)
    assert room.plan.code != code and server.authenticator.secret != secret


def test_a_button_drawn_before_signing_out_does_nothing_after(server, room, lecturer):
    student, page = admit(room), board("Manage")
    server.authenticator.sign_out(lecturer)
    next(each for each in page.button if each.label == "Erase and start anew").click().run()
    assert room.students == [student]


def test_a_round_has_the_seed_and_size_typed_or_does_not_start(
    room, lecturer, photo_project, monkeypatch
):
    where = "subsetlab.pages.widgets.classroom.round_form.current_project"
    monkeypatch.setattr(where, lambda: photo_project)
    student, page = admit(room), board("Round")

    def start(size="12", seed=""):
        page.text_input[1].set_value(size), page.text_input[2].set_value(seed)
        press(page, "Start the round")
        return len(room.plan.rounds), room.round.seed

    assert start(seed="20261226") == (2, 20261226)
    assert start() == (2, 20261226)  # a double click
    answer(student)
    for bad in ({"size": "50"}, {"size": "ten"}, {"seed": "-1"}, {"seed": "9" * 12}):
        assert start(**bad) == (2, 20261226)
        assert page.session_state["flash"][1] == "error"
    assert page.text_input[2].value == "9" * 12
    number, seed = start()
    assert number == 3 and seed != 20261226


def test_results_follow_the_answers_and_an_unreadable_table_can_be_removed(room, lecturer):
    room.start_study(study_source(trials=2))
    students = [admit(room) for _ in range(4)]
    for student in students:
        answer(student, grids=2)
    room.folder.attributes(1).write_text("item,price\na,1\na,2\n")

    def says(text):
        return any(text in part.proto.body for part in page.get("html"))

    page = board("Results")
    assert says("by 4 people") and says("cannot be read: the attached table")
    room.erase(students[0])
    press(page, "Remove the attached table")
    assert says("by 3 people") and not says("attached table")


def test_a_study_is_edited_on_the_board_and_a_bad_one_is_refused(room, lecturer):
    page = board("Study")
    source = page.text_area[0].value
    page.text_area[0].set_value(source.replace("trials = 12", "trials = 0"))
    press(page, "Start the study")
    assert room.round.study is None and page.session_state["flash"][1] == "error"
    page = board("Study")  # the draft outlasts the tab
    assert "trials = 0" in page.text_area[0].value
    assert any("line 16" in part.proto.body for part in page.get("html"))
    page.text_area[0].set_value(source.replace("trials = 12", "trials = 7"))
    press(page, "Start the study")
    assert room.round.study.trials == 7
    assert "trials = 7" in board("Study").text_area[0].value
