"""The editor of a study's file. Its draft is the class's, so it outlasts a view or a refresh."""

import streamlit as st

from subsetlab.core.classroom.images import download_notice
from subsetlab.core.classroom.room import Room
from subsetlab.core.classroom.study_file import StudyError, parse_study, study_text
from subsetlab.core.errors import InputError
from subsetlab.pages.widgets.classroom.lecturer import as_lecturer, lecturers_room
from subsetlab.pages.widgets.text import asset, flash, notice, plain
from subsetlab.pages.widgets.tiles import data_uri

_TEXT, _UPLOAD, _REFUSED = "class-study", "class-study-file", "class-study-refused"
_LINE_PX, _SPARE_LINES = 21, 200  # as board.css has it; numbers for lines still to be typed


def study_form() -> None:
    room = lecturers_room()
    last = next((task.study for task in room.plan.rounds[::-1] if task.study), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        plain("A study is this one file. Edit it here, or open one that another lab sent.", True)
        st.file_uploader(
            "Study file", ["toml", "txt"], key=_UPLOAD, on_change=as_lecturer(_open),
            max_upload_size=1, label_visibility="collapsed",
        )  # fmt: skip
    source = last.source if last else asset("classroom/study.toml")
    source = st.session_state[_TEXT] = source if room.draft is None else room.draft
    st.text_area(
        "The study", height=420, key=_TEXT, on_change=as_lecturer(_edit),
        label_visibility="collapsed",
    )  # fmt: skip
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Start the study", type="primary", icon=":material/play_arrow:")
        st.button("Save the file", key="class-study-save", icon=":material/download:")
        marked = 0
        try:
            _advise(room, source)
        except InputError as error:
            notice(str(error), "error")
            marked = error.line if isinstance(error, StudyError) else 0
    _number_lines(source, marked)
    if pressed:
        with st.spinner("Starting the study", show_time=True):
            as_lecturer(lambda room: _start(room, source))()
        st.rerun()


def _edit(room: Room) -> None:
    room.draft = st.session_state[_TEXT] or None  # emptied, it goes back to the running study


def _open(room: Room) -> None:
    if file := st.session_state[_UPLOAD]:
        room.draft = study_text(file.getvalue(), file.name)


def _start(room: Room, source: str) -> None:
    st.session_state.pop(_REFUSED, None)
    try:
        new = room.start_study(source)
    except InputError as error:
        st.session_state[_REFUSED] = source, error
        raise InputError("The study was not started. The cause is below its text.") from None
    running = f"round {len(room.plan.rounds)}, with {len(room.images.items)} images"
    begun = f"The study has begun, as {running}. Join has its link."
    flash(begun if new else f"The study carries on as {running}: nobody begins anew.", "success")


def _advise(room: Room, source: str) -> None:
    """Say what starting this text would do. Raises its mistake, or why its start was refused."""
    study = parse_study(source)
    refused, cause = st.session_state.get(_REFUSED, (None, None))
    if refused == source:
        raise cause
    if download := download_notice(study.words):
        notice(download)
    elif room.round.study and room.students:
        same = room.round.study.design == study.design
        anew = "This is a new design: everyone will begin anew. Their answers so far stay."
        plain("This is the design that is running." if same else anew, muted=True)


def _number_lines(source: str, marked: int) -> None:
    """Draw the numbers, and a band on the marked line if not 0, behind the text."""
    lines = source.count("\n") + _SPARE_LINES
    numbers = "".join(f'<text x="32" y="{n * _LINE_PX - 6}">{n}</text>' for n in range(1, lines))
    gutter = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="{lines * _LINE_PX}" '
        f'font-family="monospace" font-size="12" text-anchor="end" fill="#888">{numbers}</svg>'
    )
    variables = f"--numbers: url({data_uri(gutter.encode(), 'svg+xml')}); --marked: {marked}"
    st.html(f"<style>.st-key-{_TEXT} {{ {variables} }}</style>")
    script = f"<script>{{ const marked = {marked}; {asset('classroom/study_form.js')} }}</script>"
    st.html(script, unsafe_allow_javascript=True)
