"""The ways to take a sorted collection, the choices and the model away."""

from functools import partial

import streamlit as st

from subsetlab.core.workflows import exporting
from subsetlab.core.workflows.adding import typed_path
from subsetlab.core.workflows.copying import copy_sorted
from subsetlab.core.workflows.keepers import Verdict
from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.project_export import file_stem
from subsetlab.core.workflows.trainer import Trained
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.background import finished_job, start_job
from subsetlab.pages.widgets.paths import path_form
from subsetlab.pages.widgets.text import notice, plain, section

download = partial(st.download_button, icon=":material/download:", on_click="ignore")


def exports(project: Project, trained: Trained, verdicts: list[Verdict]) -> None:
    collection, stem = project.collection, file_stem(project)
    cards = st.grid(2, min_column_width=320, border=True)
    with cards.container():
        _copies(project, verdicts)
    with cards.container():
        section("The model", "One file that scores new photographs.")
        download("Model", partial(exporting.model_file, trained), f"{stem}-model.npz")
        st.code(
            f"subsetlab predict {stem}-model.npz FOLDER --out scores.csv", None, wrap_lines=True
        )
    with cards.container():
        section("Tables", "Verdicts has a row for each image, and choices one for each tile shown.")
        with st.container(horizontal=True):
            for name, content in {
                "verdicts": partial(exporting.verdicts_csv, collection, verdicts),
                "choices": partial(exporting.choices_csv, project.journal, collection.items),
                "features": partial(exporting.features_csv, project.labeller, trained),
            }.items():
                download(f"{name.title()} CSV", content, f"{stem}-{name}.csv", "text/csv")
    with cards.container():
        section("Label Studio", "Your picks are annotations, and the model's are predictions.")
        tasks = partial(exporting.label_studio_json, collection, verdicts, trained.predictor.title)
        download("Label Studio JSON", tasks, f"{stem}-tasks.json", "application/json")
        with st.expander("Setting up Label Studio"):
            plain(f"Serve local files from {exporting.document_root(collection)}, and label with:")
            st.code(exporting.LABEL_STUDIO_CONFIG, "xml")


def _copies(project: Project, verdicts: list[Verdict]) -> None:
    section("Keep and reject folders", "Copies, with your picks apart from the model's.")
    rejects = st.toggle("Copy the rejects too", value=True)
    typed = path_form("copy", "A new folder", "Copy", f"~/{file_stem(project)}-sorted")
    if typed is not None:
        copy = partial(copy_sorted, project.collection, verdicts)
        start_job("copy", lambda progress: copy(typed_path(typed), rejects, progress))
    if copied := finished_job("copy"):
        counts = f"{counted(copied.kept, 'keeper')} and {counted(copied.rejected, 'reject')}"
        notice(f"Copied {counts} to {copied.folder}", "success")
        if copied.missing:
            missing = counted(copied.missing, "original")
            notice(f"{missing} could not be found. Relink them on the Photos page.", "warning")
