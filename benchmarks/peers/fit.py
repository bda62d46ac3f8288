"""The script that an analyst would write. Usage: python fit.py FILE TARGET [PREDICTORS PAGE]"""

import sys
from pathlib import Path

import pandas as pd
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson

file, target, *more = sys.argv[1:]
frame = pd.read_csv(file)
predictors = frame[more[0].split(",")] if more else frame.drop(columns=target)
x = sm.add_constant(pd.get_dummies(predictors, drop_first=True, dtype=float))
fit = sm.OLS(frame[target], x).fit()
influence = fit.get_influence()
tests = (
    stats.shapiro(fit.resid.sample(min(5000, len(x)), random_state=0)),
    het_breuschpagan(fit.resid, x),
    durbin_watson(fit.resid),
    influence.cooks_distance[0].max(),
)
summary = fit.summary()
if more:
    import io

    import matplotlib.pyplot as plt

    standardized = influence.resid_studentized_internal
    figure, axes = plt.subplots(3, 2, figsize=(10, 11))
    axes[0, 0].scatter(fit.fittedvalues, fit.resid, s=6)
    sm.qqplot(fit.resid, line="s", ax=axes[0, 1])
    axes[1, 0].hist(fit.resid, bins=40)
    axes[1, 1].scatter(fit.fittedvalues, abs(standardized) ** 0.5, s=6)
    axes[2, 0].scatter(influence.hat_matrix_diag, standardized, s=6)
    axes[2, 1].scatter(fit.fittedvalues, frame[target], s=6)
    figure.savefig(svg := io.StringIO(), format="svg")
    Path(more[1]).write_text(f"{summary.as_html()}<pre>{tests}</pre>{svg.getvalue()}")
for name, value in fit.params.items():
    print(f"coefficient {name} {value:.12g}")
