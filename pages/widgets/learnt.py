"""Pictures of what a model has learnt."""

from html import escape

import streamlit as st

from subsetlab.core.cycle.training import Trained
from subsetlab.core.labelling import insight
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.projects.collection import Collection
from subsetlab.pages.widgets.text import literal, plain, section
from subsetlab.pages.widgets.tiles import Tile, picture_uri, tiles

_EACH_END = 4


def what_was_learnt(labeller: Labeller, trained: Trained) -> None:
    collection = labeller.collection
    ranked = insight.ranking(trained)
    _findings(collection, trained)
    section("From least to most liked", "Images at even steps of the model's score.")
    steps = [Tile(item, caption=f"{score:+.2f}") for item, score in ranked.spectrum(10)]
    tiles(collection, steps, size=110)
    if trained.predictor.weights is not None:
        _evidence(collection, trained, ranked)
    columns = st.grid(2, min_column_width=320, gap="large")
    if picture := insight.weights_picture(trained):
        with columns.container():
            what = "brightness" if trained.features.kind == "pixels" else "an edge"
            section("The weights", f"Where {what} counts for an image (orange) or against (blue).")
            st.html(f'<img src="{picture_uri(picture)}" alt="The weights" class="sl-picture">')
    if by_attribute := insight.scores_by_attribute(collection.items, ranked):
        with columns.container():
            _attributes(by_attribute)


def _findings(collection: Collection, trained: Trained) -> None:
    for finding in trained.predictor.explain(trained.features.matrix, trained.examples):
        with st.container(border=True):
            st.markdown(f"**{literal(finding.sentence)}**")
            for caption, items in finding.groups:
                plain(caption, muted=True)
                tiles(collection, items, size=72)


def _evidence(collection: Collection, trained: Trained, ranked: insight.Ranking) -> None:
    section("Where it looks", "Orange raises an image's score, and blue lowers it.")
    ends = {int(item): "least liked" for item in ranked.items[-_EACH_END:]}
    ends |= {int(item): "most liked" for item in ranked.items[:_EACH_END]}
    with st.spinner("Tracing the scores"):
        pictures = insight.evidence(collection, trained, list(ends))
    pairs = zip(ends.items(), pictures, strict=True)
    shown = [Tile(item, caption=caption, picture=picture) for (item, caption), picture in pairs]
    tiles(collection, shown, size=132)


def _attributes(means: dict[str, float]) -> None:
    section("What it favours", "The model never sees these attributes, only the images.")
    reach = 2 * max(map(abs, means.values())) or 1.0
    rows = "".join(
        f'<dt>{escape(name)}</dt><dd><i class="{"for" if mean > 0 else "against"}" '
        f'style="width:{abs(mean) / reach:.1%}"></i></dd><dd>{mean:+.2f}</dd>'
        for name, mean in means.items()
    )
    st.html(f'<dl class="sl-bars" aria-label="Mean score, against the average">{rows}</dl>')
