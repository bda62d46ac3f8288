"""The held-out AUC is fair to ties, however the rows are held out."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from support import cli, sales, saved

import regreport

# Survival by sex on the Titanic. The AUC of one dummy is the mean of its sensitivity and its specificity.
ABOARD = pd.DataFrame(
    [("male", "No")] * 1364 + [("male", "Yes")] * 367 + [("female", "No")] * 126 + [("female", "Yes")] * 344,
    columns=["sex", "survived"],
)
TRUTH = (344 / 711 + 1364 / 1490) / 2


@pytest.mark.parametrize("scheme", [{}, {"cv": 5}, {"cv": 100}, {"split": "70/30", "repeats": 20}, {"method": "lasso"}])
def test_one_dummy_keeps_its_auc(scheme):
    validation = regreport.fit(ABOARD, target="survived", **scheme).validation
    assert (validation.test.auc, validation.baseline.auc) == (approx(TRUTH, abs=0.01), 0.5)


def test_compare_ranks_on_the_same_auc(tmp_path):
    options = "-y", "survived", "--metric", "auc", "--methods", "plain", "--format", "json"
    methods = cli("compare", saved(ABOARD, tmp_path), *options).json["methods"]
    assert [each["metrics"]["auc"] for each in methods] == approx([TRUTH, 0.5], abs=0.005)


def test_it_is_close_to_refitting_without_each_pair():
    frame = sales(40).assign(noise=np.random.default_rng(3).normal(size=40))
    x = sm.add_constant(pd.get_dummies(frame.drop(columns="sold"), drop_first=True, dtype=float)).to_numpy()
    y, ordered = (frame.sold == "Yes").to_numpy(), []
    for pair in ([i, j] for i in np.flatnonzero(y) for j in np.flatnonzero(~y)):
        params = sm.GLM(np.delete(y, pair), np.delete(x, pair, axis=0), sm.families.Binomial()).fit().params
        ordered.append((x[pair[0]] - x[pair[1]]) @ params > 0)
    validation = regreport.fit(frame, target="sold").validation
    assert validation.test.auc == approx(np.mean(ordered), abs=0.01)
    assert validation.train.auc > validation.test.auc + 0.05


def test_pure_noise_ranks_no_better_and_no_worse_than_guessing():
    rng = np.random.default_rng(0)
    frames = (pd.DataFrame({"g": rng.choice(list("abc"), 60), "y": rng.integers(2, size=60)}) for _ in range(150))
    assert np.mean([regreport.fit(frame, target="y").validation.test.auc for frame in frames]) == approx(0.5, abs=0.03)
