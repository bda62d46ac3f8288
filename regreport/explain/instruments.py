"""A two-stage fit's first stage, the plain estimates beside its own, and what it assumes."""

from collections.abc import Iterator, Sequence

import msgspec

from regreport.checks.evidence import Evidence
from regreport.inference.instruments import Tested
from regreport.inference.tests import estimates
from regreport.results.answers import Figure
from regreport.results.labels import Labels
from regreport.results.report import Coefficient, Instrumentation
from regreport.wording import listed


def with_robust_sets(coefficients: Sequence[Coefficient], evidence: Evidence) -> list[Coefficient]:
    sets = {evidence.fit.parameters.names[j]: each for j, each in evidence.robust_sets.items()}
    return [
        msgspec.structs.replace(c, p_value=found.p_value, ci_low=found.low, ci_high=found.high, statistic=None)
        if (found := sets.get(c.name))
        else c
        for c in coefficients
    ]


def instrumentation(evidence: Evidence, labels: Labels) -> Instrumentation | None:
    if not (found := evidence.instrumented):
        return None
    spec, alpha = evidence.frame.spec, evidence.frame.spec.options.alpha

    def figures(tested: Tested, terms: Sequence[str], prefix: str = "") -> Iterator[Figure]:
        table, encoding = estimates(*tested, alpha), tested[0].encoding
        for j in encoding.columns((term for term in terms if term in encoding.spans), False).tolist():
            yield Figure(
                prefix + encoding.names[j],
                table.estimate[j],
                table.std_error[j],
                table.p_value[j],
                table.low[j],
                table.high[j],
            )

    given, inside = (listed(map(labels.name, names)) for names in (spec.instruments, spec.endogenous))
    target, many = labels.name(spec.target), bool(spec.instruments[1:])
    assumption = (
        f"You have assumed that {given} bear{'s' * (not many)} on {target} only through {inside}, and "
        f"{'are' if many else 'is'} unrelated to what else moves it. The data cannot show that. If it holds, the link "
        f"with {inside} is its effect in the rows that {given} move{'s' * (not many)}."
    )
    return Instrumentation(
        endogenous=spec.endogenous,
        instruments=spec.instruments,
        assumption=assumption,
        interval="anderson-rubin" if evidence.robust_sets else "wald",
        first_stage=tuple(
            each for name, fit in found.first_stages.items() for each in figures(fit, spec.instruments, f"{name}: ")
        ),
        plain=tuple(figures(found.plain, list(evidence.fit.encoding.spans))),
    )
