"""Large jobs take shortcuts, which must give what the long way gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from scipy.optimize import linprog
from support import estimates

import regreport
from regreport import InputError
from regreport.engine.matrix import Matrix
from regreport.engine.reduction import Reduction


def table(rows, levels, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)) + rng.normal(size=(rows, 1)), columns=list("abcdef"))
    frame["g"] = [f"g{i % levels:03}" for i in range(rows)]
    frame["score"] = 0.5 * frame.a - 0.1 * frame.b + 0.03 * frame.c + 0.2 * np.sin(np.arange(rows) % levels)
    return frame.assign(y=frame.score + rng.normal(size=rows), event=1 * (frame.score > rng.logistic(size=rows)))


def dummies(frame, columns):
    return sm.add_constant(pd.get_dummies(frame[columns], drop_first=True, dtype=float))


@settings(max_examples=25)
@given(st.integers(1, 200), st.integers(1, 300), st.integers(1, 3), st.integers(0, 99))
def test_a_sparse_category_anywhere_gives_the_rows_cross_products(levels, rows, before, seed):
    rng = np.random.default_rng(seed)
    ones = sparse.csr_array(1.0 * (rng.integers(-1, levels, size=(rows, 1)) == np.arange(levels)))
    positions = np.r_[:before, before + levels : 3 + levels, before : before + levels]
    x, y, weights = Matrix(rng.normal(size=(rows, 3)), ones, positions), rng.normal(size=rows), rng.random(rows)
    r, whole = Reduction.of(x, y, weights).triangle(np.zeros(3 + levels)).r, np.column_stack([x.full(), y])
    assert np.allclose(r.T @ r, whole.T * weights @ whole) and not np.tril(r, -1).any()


@pytest.mark.parametrize(("se", "kind"), [("classical", "nonrobust"), ("hc3", "HC3")])
def test_a_category_of_520_levels_gives_the_dense_fit_and_a_small_file(tmp_path, se, kind):
    frame = table(2600, 520)
    report, x = regreport.fit(frame, formula="y ~ a + b + g", se=se), dummies(frame, ["a", "b", "g"])
    dense, found = sm.OLS(frame.y, x).fit(cov_type=kind, use_t=True), report.table()
    for ours, theirs in (("estimate", dense.params), ("std_error", dense.bse), ("ci_low", dense.conf_int()[0])):
        assert found[ours].tolist() == approx(theirs.tolist(), rel=1e-7)
    assert (report.terms[2].statistic, report.fit.f) == approx((dense.f_test(np.eye(522)[3:]).fvalue, dense.fvalue))
    logs = [np.linalg.slogdet(np.corrcoef(x.to_numpy()[:, part].T))[1] for part in np.s_[1:3, 3:, 1:]]
    assert report.terms[2].vif == approx(np.exp(logs[0] + logs[1] - logs[2]))
    report.save(tmp_path / "report.json")
    saved = regreport.load(tmp_path / "report.json")
    lower = dense.get_prediction(x[:30]).conf_int()[:, 0]
    assert saved.predict(frame[:30], "mean").lower.tolist() == approx(lower.tolist())
    assert (tmp_path / "report.json").stat().st_size < 1_000_000
    if se == "classical":
        assert np.allclose(saved.covariance, dense.cov_params())
    else:
        with pytest.raises(InputError, match="not saved whole"):
            _ = saved.covariance


def test_screened_steps_are_those_of_fitting_every_candidate():
    frame, chosen, left = table(40_000, 4), [], list("abcdefg")

    def aic(columns):
        return sm.Logit(frame.event, dummies(frame, columns) if columns else np.ones(len(frame))).fit(disp=0).aic

    while aic([*chosen, best := min(left, key=lambda name: aic([*chosen, name]))]) < aic(chosen):
        chosen.append(left.pop(left.index(best)))
    report = regreport.fit(frame, target="event", predictors=list("abcdefg"), method="forward", criterion="aic", cv=2)
    assert [step.term for step in report.selection.steps] == chosen and len(chosen) > 2


@pytest.mark.parametrize("method", ["mae", "mape"])
@pytest.mark.parametrize("digits", [0, 6])
def test_an_absolute_loss_fit_reaches_the_optimum_of_the_whole_programme(method, digits):
    frame = table(3000, 40)
    frame["y"] = np.exp(frame.y).round(digits) + 1
    weights = 1 / frame.y if method == "mape" else np.ones(len(frame))
    x = dummies(frame, ["a", "b", "g"]).to_numpy()
    least = -linprog(-frame.y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=np.column_stack([-weights, weights])).fun
    report = regreport.fit(frame, formula="y ~ a + b + g", method=method, cv=2)
    assert weights @ np.abs(frame.y - x @ np.array(estimates(report))) == approx(least, rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_an_absolute_loss_fit_takes_very_uneven_weights(seed):
    frame = table(200, 2, seed).assign(w=np.random.default_rng(seed).lognormal(0, 2.5, 200))
    x = dummies(frame, ["a"]).to_numpy()
    least = -linprog(-frame.y, A_eq=x.T, b_eq=[0, 0], bounds=np.column_stack([-frame.w, frame.w])).fun
    report = regreport.fit(frame, formula="y ~ a", method="mae", weights="w")
    assert frame.w @ np.abs(frame.y - x @ np.array(estimates(report))) == approx(least, rel=1e-9)
