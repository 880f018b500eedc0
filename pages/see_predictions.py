"""See predictions: picked against predicted, the most and least liked, and what was learnt."""

import secrets
from collections.abc import Sequence
from html import escape

import streamlit as st

from subsetlab.core.cycle.loop import items_at
from subsetlab.core.cycle.record import Prediction
from subsetlab.core.cycle.training import Trained
from subsetlab.core.labelling import insight
from subsetlab.core.labelling.curves import METRIC_TITLES
from subsetlab.core.labelling.labeller import FEATURE_CHOICES, Labeller
from subsetlab.core.projects.collection import Collection
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.picker import Action, GridView, Look, picker
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import empty_state, heading, literal, notice, plain, section
from subsetlab.pages.widgets.tiles import Tile, outcome, picture_uri, tiles

_EXTREMES, _EACH_END = 20, 4


def show() -> None:
    labeller = current_project().labeller
    with st.spinner("Training"):
        trained = labeller.model()
    if trained is None:
        heading("See predictions", "What the model would pick, and why.")
        label_first("There is no model yet", "Submit a grid with a learner on, then come back.")
        return
    features = FEATURE_CHOICES[trained.features.kind]
    grids = counted(trained.predictor.trained_on, "grid")
    heading(
        "See predictions", f"{trained.predictor.title}, trained on {grids} · features: {features}"
    )
    if trained.predictor.warning:
        notice(trained.predictor.warning, "warning")
    views = {
        "Past grid": _past_grid,
        "Fresh grid": _fresh_grid,
        "Most and least liked": _extremes,
        "What it learnt": _what_was_learnt,
    }
    tabs = st.tabs(list(views), key="view", on_change="rerun")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab:
                view(labeller, trained)


def _past_grid(labeller: Labeller, trained: Trained) -> None:
    grids = {grid.id: grid for grid in reversed(labeller.journal.answered())}
    if not grids:  # the model comes from words or pictures alone
        empty_state("No grids yet", "The other tabs show what the model starts from.")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        chosen = st.selectbox(
            "Grid",
            grids,
            format_func=lambda key: f"Grid {grids[key].number}{' (check)' * grids[key].is_check}",
            label_visibility="collapsed",
            width=180,
        )
        today = st.toggle("Use today's model", help="It has since trained on this grid's answer.")
    grid = grids[chosen]
    with st.spinner("Training"):
        prediction = labeller.predict(grid.items) if today else labeller.scored(grid).prediction
    if prediction is None:
        plain(labeller.failure(grid) or "No model scored this grid.", muted=True)
        shown = [Tile(item, "picked" if item in grid.picked else "faded") for item in grid.items]
        tiles(labeller.collection, shown, size=132)
        return
    if grid.answer and grid.answer.predictions_accepted:
        notice("You accepted suggestions on this grid, so these scores may flatter the model.")
    _comparison(labeller.collection, grid.items, prediction, grid.picked)


def _fresh_grid(labeller: Labeller, trained: Trained) -> None:
    state, key = st.session_state, f"trial.{labeller.journal.database.path}"
    attempt = state.get(f"{key}.attempt", 0)
    items = state.setdefault(f"{key}.{attempt}", insight.fresh_items(labeller, trained, attempt))

    def compare(action: Action) -> None:
        state[f"{key}.{attempt}.picked"] = items_at(items, action.positions)

    picked = state.get(f"{key}.{attempt}.picked")
    if picked is None:
        view = GridView(
            labeller.collection,
            items,
            token=state.setdefault(f"{key}.{attempt}.token", secrets.token_hex(8)),
            note="Pick, then see what the model picked. This grid is not stored.",
            look=Look(verb="Compare", reserve=330),
        )
        picker(view, "trial", compare)
    else:
        st.button("Try another", on_click=state.update, args=[{f"{key}.attempt": attempt + 1}])
        if prediction := labeller.predict(items):  # the features may have changed since
            _comparison(labeller.collection, items, prediction, picked)


def _comparison(
    collection: Collection, items: Sequence[int], prediction: Prediction, picked: frozenset[int]
) -> None:
    comparison = insight.Comparison(picked, prediction.predicted)
    figures = {name: str(count) for name, count in comparison.counts.items()}
    figures |= {title: f"{comparison.score(key):.0%}" for key, title in METRIC_TITLES.items()}
    cards = st.grid(8, min_column_width=76, gap="xsmall")
    for name, value in figures.items():
        cards.metric(name, value)
    if prediction.probabilities:
        caption, captions = "probability", [f"{p:.0%}" for p in prediction.probabilities]
    else:
        caption, captions = "score", [f"{score:+.2f}" for score in prediction.scores]
    shown = [
        Tile(item, outcome(item in picked, item in prediction.predicted), words)
        for item, words in zip(items, captions, strict=True)
    ]
    tiles(collection, shown, size=132)
    plain(
        "Hit: you both picked it. Miss: only you did. False: only the model did. "
        f"Under each image is its {caption}.",
        muted=True,
    )


def _extremes(labeller: Labeller, trained: Trained) -> None:
    size, total = trained.grid_size, labeller.collection.count
    ranked = insight.ranking(trained).among(labeller.collection.present)
    if len(ranked.items) < total:
        plain(f"Of the {len(ranked.items):,} images ready so far, out of {total:,}.", muted=True)
    if trained.predictor.set_aware:
        plain(f"Each score is the image's mean over seeded grids of {size}.", muted=True)
    count = min(_EXTREMES, max(1, len(ranked.items) // 2))
    for title, order in (("Most liked", 1), ("Least liked", -1)):
        st.subheader(title, anchor=False)
        pairs = zip(ranked.items[::order][:count], ranked.scores[::order], strict=False)
        shown = [Tile(int(item), caption=f"{score:+.2f}") for item, score in pairs]
        tiles(labeller.collection, shown, size=110)


def _what_was_learnt(labeller: Labeller, trained: Trained) -> None:
    collection = labeller.collection
    ranked = insight.ranking(trained).among(collection.present)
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
