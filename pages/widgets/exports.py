"""The ways to take an album, the choices and the model away."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Timer

import streamlit as st
from streamlit import runtime

from subsetlab.core.album import exporting as album_exporting
from subsetlab.core.album.copying import Report, copy_sorted, rate_originals
from subsetlab.core.album.keepers import Album, Verdict
from subsetlab.core.labelling import exporting
from subsetlab.core.labelling.project import Project
from subsetlab.core.paths import typed_path
from subsetlab.core.types import Progress
from subsetlab.core.wording import counted, listed
from subsetlab.pages.widgets.background import finished_job, path_form, start_job
from subsetlab.pages.widgets.text import Tone, notice, plain, section

_HELD_SECONDS = 60


def download(
    label: str,
    content: bytes | Callable[[], bytes],
    name: str,
    mime: str = "application/octet-stream",
    disabled: bool = False,
) -> None:
    """A button for a file, which a function may make when the button is pressed."""
    data = partial(_held, content, name, mime) if callable(content) else content
    st.download_button(
        label, data, name, mime, icon=":material/download:", on_click="ignore", disabled=disabled
    )


def _held(make: Callable[[], bytes], name: str, mime: str) -> bytes:
    """The file's content, kept available for a minute.

    Otherwise Streamlit deletes it after any tab's next two runs, even before it is fetched.
    """
    content, files = make(), runtime.get_instance().media_file_mgr
    files.add(content, mime, name, name, is_for_static_download=True)
    release = Timer(_HELD_SECONDS, files.clear_session_refs)
    release.daemon = True
    release.start()
    return content


def missing_notice(names: Sequence[str], consequence: str) -> None:
    notice(f"{counted(len(names), 'original')} {consequence}: {listed(names)}.", "warning")


def exports(project: Project, album: Album) -> None:
    collection, trained, stem = project.collection, album.trained, exporting.file_stem(project)
    if damaged := project.journal.damaged():
        notice(f"Damaged, and left out of everything here: grid {listed(damaged)}.", "warning")
    cards = st.grid(2, min_column_width=320, border=True)
    with cards.container():
        _copies(project, album)
    with cards.container():
        _ratings(project, album)
    with cards.container():
        section("The model", "One file that scores new photographs.")
        download("Model", partial(exporting.model_file, trained), f"{stem}-model.npz")
        st.code(
            f"subsetlab predict {stem}-model.npz FOLDER --out scores.csv", None, wrap_lines=True
        )
    with cards.container():
        section("Tables", "Verdicts has a row for each image, and choices one for each tile shown.")
        tables: dict[str, Callable[[], bytes]] = {
            "verdicts": lambda: album_exporting.verdicts_csv(collection, album.verdicts()),
            "choices": partial(exporting.choices_csv, project.journal, collection.items),
            "features": partial(exporting.features_csv, project.labeller, trained),
        }
        with st.container(horizontal=True):
            for name, content in tables.items():
                download(f"{name.title()} CSV", content, f"{stem}-{name}.csv", "text/csv")
    with cards.container():
        section("Label Studio", "Your picks are annotations, and the model's are predictions.")
        download(
            "Label Studio JSON",
            lambda: album_exporting.label_studio_json(project, album.verdicts()),
            f"{stem}-tasks.json",
            "application/json",
        )
        with st.expander("Setting up Label Studio"):
            _label_studio_steps(project)


def _label_studio_steps(project: Project) -> None:
    plain("1. Start it on this machine, and let it serve local files:")
    st.code(album_exporting.label_studio_environment(project.collection), None, wrap_lines=True)
    plain("2. Create a project with this labelling configuration:")
    st.code(album_exporting.LABEL_STUDIO_CONFIG, "xml")
    plain(
        "3. In its Settings, choose Cloud Storage, Add Source Storage, Local Files. Add each "
        "folder below as an absolute local path, with Tasks as the import method. Press Save, "
        "not Save & Sync."
    )
    st.code("\n".join(str(s.root) for s in project.collection.sources), None, wrap_lines=True)
    plain("4. Import the JSON file. Most browsers cannot show RAW, TIFF, PGM or HEIC images.")


def _copies(project: Project, album: Album) -> None:
    section("Keep and reject folders", "Copies, each with its RAW file and its sidecars.")
    rejects = st.toggle("Copy the rejects too", value=True)
    ratings = st.toggle("Write star ratings beside the copies", value=True)
    overrule = st.session_state.get("overrule", False)
    typed = path_form("copy", "A new folder", "Copy", f"~/{exporting.file_stem(project)}-sorted")

    def copy(progress: Progress) -> Report:
        folder, verdicts = typed_path(typed or ""), _fresh_verdicts(project, album, progress)
        return copy_sorted(album.collection, verdicts, folder, rejects, ratings, overrule, progress)

    if typed is not None:
        start_job("copy", copy)
    if report := finished_job("copy"):
        counts = f"{counted(report.kept, 'keeper')} and {counted(report.rejected, 'reject')}"
        notice(f"Copied {counts} to {report.folder}", "success")
        _problems(report)


def _ratings(project: Project, album: Album) -> None:
    section(
        "Star ratings",
        "In XMP sidecars: five stars for your picks, four for the model's, and a rejection for "
        "each that you rejected here. Everything else in a sidecar is kept.",
    )
    overrule = st.toggle("Replace ratings given in other programs or questions", key="overrule")

    def rate(progress: Progress) -> Report:
        verdicts = _fresh_verdicts(project, album, progress)
        return rate_originals(album.collection, verdicts, overrule, progress)

    if not project.folders():
        plain("This project reads no folder of yours, so only its copies can be rated.", muted=True)
    elif st.button("Write ratings beside the originals", icon=":material/star:"):
        start_job("rate", rate)
    if report := finished_job("rate"):
        rated = f"{counted(report.kept, 'keeper')} and {counted(report.rejected, 'reject')}"
        tone: Tone = "success" if report.kept + report.rejected else "info"
        notice(f"Rated {rated}. The photographs themselves are unchanged.", tone)
        _problems(report)


def _fresh_verdicts(project: Project, album: Album, progress: Progress) -> list[Verdict]:
    """The verdicts, once renamed and edited files have been found again."""
    project.find_renamed(progress)
    return Album(project, album.trained).verdicts()


def _problems(report: Report) -> None:
    if report.missing:
        missing_notice(report.missing, "could not be found, and can be relinked under Add photos")
    for cause, names in report.unrated.items():
        notice(f"No rating was written to {listed(names)}: {cause}.", "warning")
