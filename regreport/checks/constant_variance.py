"""Are the errors about equally large everywhere?"""

import numpy as np

from regreport.checks.evidence import Evidence, Outcome, all_clear, chi_squared, graded, smallest_p
from regreport.models.residuals import E2, F2, ONE, F
from regreport.wording import p_clause


def constant_variance(evidence: Evidence) -> Outcome:
    """Breusch-Pagan in Koenker's form, which does not assume normal errors, and White's test on the fit."""
    n, sums = evidence.fit.n, evidence.sums.auxiliary
    centred = sums - np.outer(sums[ONE], sums[ONE]) / n
    by_constant, constant_counts = evidence.added(E2, [ONE], evidence.unexplained)
    explained = {
        "breusch_pagan": (
            centred[E2, E2] - evidence.unexplained[E2, E2] + by_constant,
            evidence.fit.solution.rank + constant_counts - 1,
        ),
        "white": evidence.added(E2, [F, F2], centred),
    }
    varies = centred[E2, E2] > 1e-12 * sums[E2, E2]
    tests = {
        name: chi_squared(n * part / centred[E2, E2] if varies else 0.0, df) for name, (part, df) in explained.items()
    }
    # How much the error variance differs between rows, as a share of its mean, less what chance alone would give.
    beyond_chance = max(part - df * centred[E2, E2] / n for part, df in explained.values())
    effect = np.sqrt(max(beyond_chance, 0) / n) / (sums[ONE, E2] / n)
    p_value = smallest_p(*tests.values())
    status = graded(p_value, effect, 0.15, 0.35)
    name, test = min(tests.items(), key=lambda item: smallest_p(item[1]))
    figures = (
        f"{'White' if name == 'white' else 'Breusch–Pagan'} {p_clause(test.p_value)}"
        if test.p_value is not None
        else ""
    )
    if status == "pass":
        fine = f"The errors are about equally large everywhere{f' ({figures})' if figures else ''}."
        summary = all_clear(evidence, p_value, fine, f"The size of the errors varies too little to matter ({figures}).")
        return Outcome(status, summary, tests=tests)
    rising = centred[E2, F] / np.sqrt(centred[E2, E2] * centred[F, F]) > 2 / np.sqrt(n)
    finding = (
        "The errors are larger "
        f"{'where the prediction is higher' if rising else 'for some rows than for others'} ({figures})."
    )
    if evidence.se != "classical":
        summary = f"{finding} The robust standard errors allow for that, so it harms only prediction intervals."
        return Outcome("warn", summary, "Model the log of the target, or use --weights.", tests)
    summary = f"{finding} This harms p-values and intervals, but does not bias the estimates."
    return Outcome(status, summary, "Use --se hc3, or model the log of the target.", tests)
