"""The what-if panel: a field for each input, and the saved model for the page's script to evaluate."""

from collections.abc import Iterator
from datetime import date, timedelta

import msgspec

from regreport.render.document import Field, Paragraph, Section, WhatIf
from regreport.results.labels import Labels
from regreport.results.model import Input
from regreport.results.report import Report
from regreport.wording import exact, level, visible

# The page must stay under 1 MB.
_MOST_BYTES, _MOST_FIELDS = 220_000, 150


def what_if_section(report: Report) -> Section:
    model, predictor, labels = report.model, report.model.predictor, Labels(report.data.columns)
    # A lag needs earlier rows, absorbed effects are too many, and format version 1 has no typical values.
    if predictor.series or model.absorbed or not report.answer or not 0 < len(predictor.inputs) <= _MOST_FIELDS:
        return Section("what-if", "What if", [])
    numbers, fit = predictor.reach is not None, report.fit
    small = len(predictor.weights) ** 2 * 11 < _MOST_BYTES
    saved = {
        **msgspec.to_builtins(
            msgspec.structs.replace(model, predictor=msgspec.structs.replace(predictor, covariance_root=None))
        ),
        "root": predictor.covariance_root if numbers and small else None,
        "textbook": model.textbook,
        "dispersion": fit.scale,
        "theta": fit.theta,
        "unit": labels.amount(model.target, "0").split("0", 1) if numbers else None,
    }
    text = msgspec.json.encode({key: saved[key] for key in _NEEDED}).decode()
    if len(text.encode()) > _MOST_BYTES * 1.1 - sum(
        len(each.encode()) for v in predictor.variables for each in v.levels or ()
    ):
        return Section(
            "what-if", "What if", [Paragraph("The model is too large for this page. `regreport predict` scores rows.")]
        )
    places = {each.name: place for place, each in enumerate(report.importance)}
    fields = sorted(_fields(report, labels), key=lambda f: places.get(predictor.inputs[f.position].name, len(places)))
    target = labels.name(model.target if predictor.bias is not None or not numbers else predictor.response.name)
    target = f"Chance that {target} is {model.event}" if model.event and not numbers else f"Predicted {target}"
    about = f"{level(model.alpha)} of such rows lie in that range" if numbers else ""
    about += f", where {model.weights} is 1" * (numbers and model.weight_kind == "precision")
    return Section("what-if", "What if", [WhatIf(fields, target, about, text)])


_NEEDED = (
    "family",
    "classes",
    "exposure",
    "alpha",
    "predictor",
    "root",
    "textbook",
    "dispersion",
    "theta",
    "unit",
)


def _fields(report: Report, labels: Labels) -> Iterator[Field]:
    predictor = report.model.predictor
    for position, each in enumerate(predictor.inputs):
        label, users = labels.full(each.name), [v for v in predictor.variables if each.name in v.expression.columns]
        if levels := next((variable.levels for variable in users if variable.levels), None):
            typical = each.typical if isinstance(each.typical, str) else exact(each.typical or 0)
            yield Field(position, label, "select", typical if typical in levels else levels[0], choices=levels)
        elif each.kind == "categorical":
            tested = dict.fromkeys(
                visible(t.level) for v in users for t in v.expression.level_tests if t.column == each.name
            )
            yield Field(position, label, "select", "any other", choices=(*tested, "any other"))
        else:
            span = f"Data: {_shown(each, each.low, 5)} to {_shown(each, each.high, 5)}" if each.low is not None else ""
            yield Field(position, label, "date" if each.kind == "date" else "number", _shown(each, each.typical), span)


def _shown(column: Input, value: float | str | None, digits: int = 15) -> str:
    number = float(value or 0)
    return (
        str(date(1970, 1, 1) + timedelta(min(max(number, -719_000), 2_900_000)))
        if column.kind == "date"
        else exact(number, digits)
    )
