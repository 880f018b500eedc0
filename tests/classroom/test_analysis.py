import io
import re
import shutil
import subprocess
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

from subsetlab.core.classroom.analysis import results as analysis
from subsetlab.core.classroom.analysis.effects import estimate_effects
from subsetlab.core.classroom.analysis.logit import subset_moments
from subsetlab.core.classroom.analysis.long_table import long_table
from subsetlab.core.classroom.analysis.people import people_table, pick_rates, shared_taste
from subsetlab.core.classroom.analysis.results import Analysis, Included
from subsetlab.core.errors import InputError
from support.data import ROOT
from support.studies import simulated_study


@pytest.mark.parametrize(("picks", "scale"), [(1, 1), (3, 1), (6, 1), (3, 300)])
def test_moments_equal_brute_force(picks, scale):
    rng = np.random.default_rng(picks)
    items, utilities = rng.normal(size=(1, 7, 3)), scale * rng.normal(size=(1, 7))
    subsets = np.array(list(combinations(range(7), picks)))
    sums, totals = items[0, subsets].sum(axis=1), utilities[0, subsets].sum(axis=1)
    log_sum, mean, covariance = subset_moments(items, utilities, picks)
    assert log_sum[0] == pytest.approx(logsumexp(totals))
    assert mean[0] == pytest.approx(softmax(totals) @ sums)
    apart = sums - mean
    assert covariance[0] == pytest.approx(softmax(totals) * apart.T @ apart, abs=1e-9)


@pytest.mark.parametrize(("picks", "later"), [(1, 0), (1, -1.5), (4, 0), (None, 0)])
def test_people_who_are_alike_get_statsmodels_conditional_logit(picks, later):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    answers, attributes = simulated_study(1, people=15, picks=picks, later=later)
    effects = estimate_effects(answers, attributes)
    assert (effects.people_differ, effects.position_matters) == (False, bool(later))
    terms = pd.get_dummies(attributes, dtype=float).drop(columns="colour_grey").loc[answers["item"]]
    if later:
        terms["later"] = (answers["position"].to_numpy() - 1) / 5
    grids = answers.groupby(["participant", "trial"])
    mixed = grids["selected"].transform("nunique").to_numpy() == 2
    theirs = ConditionalLogit(
        answers["selected"][mixed].to_numpy(int),
        terms[mixed].to_numpy(),
        groups=grids.ngroup()[mixed].to_numpy(),
    ).fit(disp=False)
    ours = pd.concat([effects.attributes, effects.position])["effect"][: terms.shape[1]]
    assert ours.to_numpy() == pytest.approx(theirs.params, abs=1e-3)


def test_with_people_who_differ_the_mean_effect_is_found_where_pooling_shrinks_it():
    answers, attributes = simulated_study(0, people=200, spread=1.0, picks=2)
    effects = estimate_effects(answers, attributes)
    table = effects.attributes
    assert table["level"].tolist() == ["", "blue", "red"] and effects.people_differ
    assert table["effect"].to_numpy() == pytest.approx(answers.attrs["mean_taste"], abs=0.15)
    assert table["between_people_sd"].to_numpy() == pytest.approx(1, abs=0.2)
    assert table["pooled_effect"][1] < 0.95 * table["effect"][1]
    spread = np.cov([attributes["price"], *(attributes["colour"] == c for c in ("blue", "red"))])
    common = answers.attrs["mean_taste"] @ spread @ answers.attrs["mean_taste"]
    assert effects.shared == pytest.approx(common / (common + spread.trace()), abs=0.06)


def test_more_trials_of_the_same_people_do_not_make_the_mean_certain():
    table = estimate_effects(*simulated_study(0, people=8, trials=200, spread=1.0)).attributes
    assert (table["se"] > 0.5 / np.sqrt(8)).all()


def test_awkward_attributes_are_named_and_the_rest_estimated():
    answers, attributes = simulated_study(0, picks=None)
    answers["selected"] &= (attributes["colour"] != "red")[answers["item"]].to_numpy()
    attributes = attributes.assign(cents=attributes["price"] * 100, fixed=0.1).iloc[2:]
    effects = estimate_effects(answers, attributes)
    assert "2 of 60" in effects.notes[0] and "cents, fixed" in effects.notes[1]
    assert np.isfinite(effects.attributes["low"]).tolist() == [True, True, False]
    with pytest.raises(InputError, match="need 3 people"):
        estimate_effects(answers[answers["participant"] == "p0"], attributes)


@pytest.mark.parametrize(("rule", "directions"), [("blue", [0, 1, 0]), ("grey", [0, -1, -1])])
def test_an_exact_rule_has_a_direction_and_lends_none_to_the_rest(rule, directions):
    answers, attributes = simulated_study(0, people=5)
    answers["selected"] = (attributes["colour"] == rule)[answers["item"]].to_numpy()
    effects = estimate_effects(answers, attributes)
    assert effects.attributes["direction"].tolist() == directions
    assert not effects.position["direction"].any()


def test_results_are_of_a_stated_group():
    answers, attributes = simulated_study(0, people=5, repeats=1)
    answers["finished"] = ~answers["participant"].isin(["p1", "p2"])
    check = answers["participant"].isin(["p2", "p3"]) & (answers["trial"] == 2)
    answers.loc[check, ["kind", "check_passed"]] = "check", False
    usual = Analysis(answers, attributes, Included())
    assert usual.analysed["participant"].tolist() == ["p0", "p4"]
    assert usual.people["finished"].tolist() == [True, False, False, True, True]
    assert usual.groups() == (
        "Analysed: 2 of 5 who answered. Left out: 2 who failed a check, 1 who did not finish."
    )
    for included, count in ((Included(failed=True), 3), (Included(True, True), 5)):
        assert len(Analysis(answers, attributes, included).analysed) == count


def test_pick_rates_show_a_bias_of_position():
    rates = pick_rates(simulated_study(0, later=-2)[0])
    assert rates["chance"].to_numpy() == pytest.approx(1 / 6)
    assert rates["high"][6] < 1 / 6 < rates["low"][1]


def test_checks_and_consistency():
    grids = [
        ("a", 1, "main", "wx", None, None),
        ("a", 2, "repeat", "xyz", 1, None),
        ("a", 3, "check", "w", None, True),
        ("b", 1, "practice", "", None, None),
        ("b", 2, "check", "", None, False),
    ]
    answers = pd.DataFrame(
        [(*grid[:3], item, item in grid[3], *grid[4:], 2000) for grid in grids for item in "wxyz"],
        columns=[
            "participant",
            "trial",
            "kind",
            "item",
            "selected",
            "repeat_of",
            "check_passed",
            "response_ms",
        ],
    )
    a, b = people_table(answers.assign(finished=True)).to_numpy().tolist()
    assert a == ["a", 1, 2.0, 1, 0, 1, pytest.approx(1 / 3), 0.5, True]
    assert b[:2] + b[3:6] == ["b", 0, 1, 1, 0]


@pytest.mark.parametrize("repeats", [0, 12])
def test_shared_taste_runs_from_all_to_little(repeats):
    alike, unlike = (
        shared_taste(simulated_study(0, people=60, picks=2, spread=spread, repeats=repeats)[0])
        for spread in (0, 3)
    )
    assert alike.high == 1 and alike.share > 0.7 and unlike.high < 0.3
    assert shared_taste(simulated_study(0, trials=1)[0]) is None


@pytest.mark.parametrize(("picks", "tolerance"), [(1, 1e-3), (None, 0.1)])
def test_xlogit_reads_the_long_table_as_it_is(picks, tolerance):
    from xlogit import MultinomialLogit

    answers, attributes = simulated_study(1, picks=picks)
    answers = answers[(answers["position"] < 6) | (answers["trial"] > 1)]
    results = Analysis(answers, attributes.iloc[1:], Included())
    long, names = (
        pd.read_csv(io.BytesIO(results.csv("long"))),
        ["price", "colour_blue", "colour_red"],
    )
    model = MultinomialLogit()
    model.fit(
        long[names],
        long["choice"],
        names,
        long["alt"],
        long["chid"],
        avail=long["available"],
        verbose=0,
    )
    assert model.coeff_ == pytest.approx(
        results.effects().attributes["effect"].to_numpy(), abs=tolerance
    )


@pytest.mark.parametrize("language", ["python", "r"])
def test_the_documented_recipes_give_our_effects_and_errors(language, tmp_path, monkeypatch):
    answers, attributes = simulated_study(1, people=20, spread=1.0)
    results = Analysis(answers, attributes, Included())
    (tmp_path / "long.csv").write_bytes(results.csv("long"))
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs" / "study.md").read_text(encoding="utf-8")
    recipe = re.search(rf"```{language}\n(.*?)```", guide, re.DOTALL)[1]
    if language == "python":
        exec(recipe, names := {})
        theirs = names["effects"]
    else:
        loads = ["Rscript", "-e", "library(mlogit); library(sandwich)"]
        if not shutil.which("Rscript") or subprocess.run(loads, check=False).returncode:
            pytest.skip("R with mlogit and sandwich is not installed")
        (tmp_path / "recipe.R").write_text(f'{recipe}write.csv(effects, "theirs.csv")')
        subprocess.run(["Rscript", "recipe.R"], check=True)
        theirs = pd.read_csv("theirs.csv")
    ours = results.effects().attributes
    assert theirs["effect"].to_numpy() == pytest.approx(ours["pooled_effect"], abs=1e-3)
    assert theirs["se"].to_numpy() == pytest.approx(ours["pooled_se"], rel=0.1)


def test_with_a_fixed_number_of_picks_the_long_table_needs_no_padding():
    answers, attributes = simulated_study(0, people=3, trials=2, picks=2)
    long = long_table(answers, attributes)
    assert long["available"].all() and len(long) == 3 * 2 * 2 * 5
    assert (long.groupby("chid")["choice"].sum() == 1).all()
    tiles = long.merge(answers, on=["participant", "trial", "position", "item"])
    assert tiles["selected"].tolist() == long["choice"].astype(bool).tolist()
    assert long_table(answers.assign(selected=False), attributes).empty


def test_files_keep_ids_as_text_and_the_codebook_covers_them():
    answers, attributes = simulated_study(0, people=4, repeats=1)
    answers["participant"] = answers["participant"].replace({"p0": "=1+1", "p1": "007"})
    answers.loc[
        (answers["participant"] == "p3") & (answers["trial"] == 1), ["kind", "check_passed"]
    ] = "check", False
    results = Analysis(answers, attributes.rename(columns={"price": "id"}), Included())
    files = {file: pd.read_csv(io.BytesIO(results.csv(file)), dtype=str) for file in analysis.FILES}
    codebook = files.pop("codebook").dropna()
    for file, table in files.items():
        assert codebook["column"][codebook["file"] == file].tolist() == list(table)
    assert files["people"]["participant"].tolist() == ["'=1+1", "007", "p2", "p3"]
    assert set(files["long"]["participant"]) == {"'=1+1", "007", "p2"}


def test_an_attached_table_joins_the_images_own_attributes(tmp_path):
    answers, path = pd.DataFrame({"item": ["a/1.jpg", "b/1.jpg", "b/2.jpg"]}), tmp_path / "kept"
    built_in = {item: {"sides": "3", "price": "low"} for item in answers["item"]}
    with pytest.raises(InputError, match="such as “a/1"):
        analysis.attach_attributes(("t.csv", b"item,price\n1,5\n"), answers, path)
    assert not path.exists()
    analysis.attach_attributes(("t.csv", b"file;price\na/1;0,5\n2;7\n"), answers, path)
    attributes, notes = analysis.item_attributes(answers, built_in, path)
    assert attributes.fillna(-1).to_numpy().tolist() == [[3, 0.5], [3, -1], [3, 7]]
    assert notes == ("1 of the 3 items shown are not in the attached table.",)
    path.write_text("item,price\n2,1\n2,3\n")
    attributes, (note,) = analysis.item_attributes(answers, built_in, path)
    assert "already in row 2" in note and attributes["price"].eq("low").all()
