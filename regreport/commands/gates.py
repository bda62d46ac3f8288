"""--require rules: parsed and looked up in a report, never evaluated as code."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

import msgspec

from regreport.errors import InputError, did_you_mean
from regreport.families import FamilyName, family_named
from regreport.results.base import Requirement
from regreport.results.model import INTERCEPT
from regreport.results.others import Groups, Monitoring
from regreport.results.report import METRIC_LABELS, Coefficient, FitStatistics, Report, Term
from regreport.wording import listed, quoted, visible

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_RULE = re.compile(r"(?P<figure>[\w.]+(?:\[.*\][\w.]*)?) *(?P<op>[<>=!]=|[<>=]) *['\"]?(?P<value>[\w.+-]+)['\"]?")
_INDEXED = re.compile(r"(coef|term|check)\[(.+?)\](?:\.([a-z_0-9]+(?:\.[a-z_]+)?|[a-z]+\[.+\]\.[a-z_]+))?")
_STATUSES = ("pass", "warn", "fail", "skipped")
_FIELDS = {
    "coef": [field for field in Coefficient.__struct_fields__ if field not in ("name", "term", "sentence")],
    "term": [field for field in Term.__struct_fields__ if field != "name"],
}
# Each plain figure, and the attributes that lead to it.
_PATHS = {
    **{name: f"fit.{name}" for name in FitStatistics.__struct_fields__},
    **{name: f"data.{name}" for name in ("rows_read", "rows_used")},
    **{
        f"{part}.{m}": f"validation.{part}.{m}"
        for part in ("train", "validation", "test", "baseline")
        for m in ("n", *METRIC_LABELS)
    },
    "rows_not_scored": "validation.rows_not_scored",
    "median_error": "validation.median_error",
    **{f"{part}coverage": "validation.coverage.overall" for part in ("", "test.")},
    **{f"coverage.{part}": f"validation.coverage.{part}" for part in ("overall", "lowest", "highest")},
    "lambda": "model.lambda_",
    "verdict": "verdict.status",
}
_PATHS |= {path.rstrip("_"): path for path in _PATHS.values() if path.rstrip("_") not in _PATHS}
# Those of a saved model on new rows.
MONITORED = {
    **{f"test.{m}": f"test.{m}" for m in ("n", *METRIC_LABELS)},
    **{
        f"{part}{name}": path
        for part in ("", "test.")
        for name, path in (("coverage", "coverage.overall"), ("flagged", "flagged"))
    },
    **{name: name for name in ("coverage.overall", "coverage.lowest", "coverage.highest", "rows", "scored", "shifted")},
}
Gated = TypeVar("Gated", bound=Report | Groups | Monitoring)

Actual = int | float | str | None


@dataclass(frozen=True)
class Rule:
    text: str
    # Its attributes in a result, or what names a coefficient, a term or a check.
    figure: str
    compare: Callable[[Any, Any], bool]
    value: float | str

    def holds(self, actual: Actual) -> bool:
        """A figure that is null, or a check that was skipped, meets no rule unless the rule asks for just that."""
        if actual is None or actual == "skipped" or self.value == "skipped":
            return actual is not None and self.value == "skipped" and self.compare(actual == "skipped", True)
        if isinstance(self.value, str):
            return self.compare(_STATUSES.index(str(actual)), _STATUSES.index(self.value))
        return self.compare(actual, self.value)


def parse_rules(texts: Sequence[str], paths: Mapping[str, str] = _PATHS) -> list[Rule]:
    return [_parse(visible(text), paths) for text in texts]


def _parse(text: str, paths: Mapping[str, str]) -> Rule:
    if not (match := _RULE.fullmatch(text)):
        raise InputError(
            f'Cannot read the rule {quoted(text)}. A rule is a figure, a comparison and a value: "adj_r2 >= 0.85".'
        )
    figure, value = match["figure"], match["value"]
    is_status = paths.get(figure) == "verdict.status"
    if paths is _PATHS and (indexed := _INDEXED.fullmatch(figure)):
        kind, name, field = indexed.groups()
        is_status = kind == "check" and field in (None, "status")
        if kind == "check":
            ids = list(
                dict.fromkeys(id for each in get_args(FamilyName) for id in (*family_named(each).checks, "instruments"))
            )
            _known(name, [*ids, "*"] if is_status else ids, "check", text)
        else:
            _known(field or "", _FIELDS[kind], f"{kind} field", text)
    else:
        figure = paths[_known(figure, paths, "figure", text)]
    compare = _OPERATORS.get(match["op"], operator.eq)
    if is_status:
        return Rule(text, figure, compare, _known(value, _STATUSES, "status", text))
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        raise InputError(f"The rule {quoted(text)} needs a number on its right, not {quoted(value)}.")
    if re.search("coverage|flagged", figure) and not _INDEXED.fullmatch(figure) and float(value) > 1:
        raise InputError(f"In the rule {quoted(text)}, {match['figure']} is a share from 0 to 1, such as 0.9.")
    return Rule(text, figure, compare, float(value))


def _known(word: str, choices: Any, noun: str, rule: str) -> str:
    if word not in choices:
        hint = did_you_mean(word, choices) or f" There are {listed(choices, 12)}."
        raise InputError(f"In the rule {quoted(rule)}, there is no {noun} {quoted(word)}.{hint}")
    return word


def with_requirements(result: Gated, rules: Sequence[Rule]) -> Gated:
    """The result with its requirements filled in. With --by, every group must meet every rule."""
    if isinstance(result, Monitoring) and 2 * result.scored < result.rows:
        # A few rows that do well must not pass for all of them.
        judged: Any = result
        few = f"only {result.scored:,} of {result.rows:,} rows were scored"
        found = (
            Requirement(r.text, False, few) if r.figure.startswith(("test.", "coverage")) else _judged(r, judged, [])
            for r in rules
        )
        return msgspec.structs.replace(result, requirements=tuple(found))
    if not isinstance(result, Groups):
        judged = result
        return msgspec.structs.replace(result, requirements=tuple(_judged(rule, judged, [judged]) for rule in rules))
    reports = [group.report for group in result.groups if group.report]
    requirements = (
        msgspec.structs.replace(_judged(rule, group.report, reports), rule=f"{group.name}: {rule.text}")
        for group in result.groups
        for rule in rules
    )
    return msgspec.structs.replace(result, requirements=tuple(requirements))


def _judged(rule: Rule, report: Report | None, peers: Sequence[Report]) -> Requirement:
    found = dict(_actuals(rule, report, peers)) if report else {}
    broken = {name: actual for name, actual in found.items() if not rule.holds(actual)}
    shown = broken or found
    if len(found) > 1:
        actual: Actual = listed(f"{name}: {'null' if value is None else value}" for name, value in shown.items())
    else:
        actual = next(iter(shown.values()), None)
    return Requirement(rule.text, bool(found) and not broken, actual)


def _actuals(rule: Rule, report: Report, peers: Sequence[Report]) -> Iterator[tuple[str, Actual]]:
    if not (indexed := _INDEXED.fullmatch(rule.figure)):
        value: Any = report
        for attribute in rule.figure.split("."):
            value = getattr(value, attribute, None)
        yield rule.figure, value
        return
    kind, name, field = indexed.groups()
    if kind == "check":
        for check in (check for check in report.checks if name in (check.id, "*")):
            if isinstance(rule.value, str):
                yield check.id, check.status
            elif check.status != "skipped":
                figures = {
                    f"{t}.{key}": getattr(test, key)
                    for t, test in check.tests.items()
                    for key in test.__struct_fields__
                }
                yield check.id, figures[_known(field, figures, "test figure", rule.text)]
        return
    # A name that the data have but this fit dropped is null; one that they never had is a slip.
    names = {item.name for peer in peers for item in (peer.coefficients if kind == "coef" else peer.terms)}
    dropped = {c.name for peer in peers for c in peer.data.columns if c.role in ("unused", "excluded")}
    dropped |= {name for peer in peers for name in peer.model.omitted}
    if name in {f"{column}[{level}]" for column, level in report.model.predictor.references.items()} - names:
        raise InputError(f"In the rule {quoted(rule.text)}, {name} is the reference level, which has no coefficient.")
    if name != "*" and name not in dropped and name.rpartition("[")[0] not in dropped:
        _known(name, sorted(names), "coefficient" if kind == "coef" else "term", rule.text)
    for item in report.coefficients if kind == "coef" else report.terms:
        if item.name == name or (name == "*" and getattr(item, "term", None) != INTERCEPT):
            yield item.name, getattr(item, field)
