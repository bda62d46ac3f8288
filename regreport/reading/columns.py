"""All that is known of a column before it is read: from its cells, the options, a saved model and the other columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse, islice

from regreport.engine.names import Header, matches
from regreport.engine.table import ColumnInfo, Kind
from regreport.options import Options
from regreport.reading.numbers import Mark, evidence, is_plain, number_form
from regreport.reading.raw import Heading, Request
from regreport.reading.survey import Survey
from regreport.reading.units import Units, find_units
from regreport.results.model import Input


@dataclass(frozen=True)
class Column:
    name: str
    survey: Survey
    # What it must be read as, and how a saved model read it.
    kind: Kind | None
    saved: Input | None
    is_target: bool
    is_named: bool
    # Its levels keep their case, and there may be any number of them.
    is_key: bool
    heading: Heading
    format: str
    options: Options
    # What the file's columns show of its decimal marks and its dates.
    usual_marks: frozenset[Mark]
    usual_day_first: bool | None

    def info(self, kind: Kind) -> ColumnInfo:
        declared = self.heading.columns[self.name]
        return replace(declared, kind=kind, levels=(), ordered=declared.ordered and declared.own_order)

    @property
    def decimal(self) -> Mark | None:
        return self.options.decimal if self.heading.separator or not self.survey.floats else None

    @property
    def fewest(self) -> int:
        """A cell is quoted only if this many rows have it."""
        return 1 + self.options.no_row_data

    @property
    def quotable(self) -> list[str]:
        return [text for text, rows in self.survey.labels.counts.items() if rows >= self.fewest]

    @cached_property
    def units(self) -> Units:
        texts, shapes = self.survey.labels.counts, self.survey.number_shapes
        worded = (text for text in filterfalse(str.isdecimal, texts) if number_form(text) and not is_plain(text))
        varied = bool(shapes) and (not texts or len(list(islice(worded, 4))) == 4)
        return find_units(shapes, varied, self.saved.unit if self.saved else None, self.fewest)

    @property
    def numbers(self) -> int:
        return self.survey.floats + sum(self.survey.number_shapes[shape] for shape in self.units.factors)


def known_columns(
    header: Header, heading: Heading, surveys: Mapping[str, Survey], request: Request, format: str
) -> dict[str, Column]:
    options, clusters = request.options, header.resolve_all(filter(None, [request.options.cluster]))
    saved = {name: known for known in request.inputs for name in matches(known.name, header.names)}
    kinds: dict[str, Kind] = {name: info.kind for name, info in heading.columns.items() if info.kind != "empty"}
    kinds |= {name: known.kind for name, known in saved.items()}
    kinds |= dict.fromkeys([*header.resolve_all(options.categorical), *clusters], "categorical")
    kinds |= dict.fromkeys(header.resolve_all(options.numeric), "numeric")
    if options.time and not options.categorical and (time := header.resolve(options.time)) in clusters:
        # Clusters of time are still times.
        del kinds[time]
    marks, orders = set(heading.marks), set()
    for survey in surveys.values():
        if survey.fractions and not heading.separator:
            marks.add(".")
        if 2 * survey.number_shapes.total() > survey.words and (proofs := evidence(survey.number_shapes)):
            marks.add(proofs.most_common(1)[0][0])
        if min(dated := (survey.day_first_dates, survey.month_first_dates)) < max(dated) > survey.year_first_dates:
            orders.add(survey.day_first_dates > survey.month_first_dates)
    targets = matches(request.hint or "", header.names) if not request.inputs else []
    predictors, keys, columns = header.resolve_all(options.predictors), {*saved, *request.groups(header.names)}, {}
    for name, survey in surveys.items():
        known = saved.get(name)
        # A few new rows may not show their decimal mark. One from training counts only where it suits the separator.
        usual = frozenset(marks or ({known.decimal} if known and known.decimal == "," != heading.separator else ()))
        day_first = min(orders) if len(orders) == 1 else known.day_first if known else None
        roles = name in targets, name in predictors, name in keys
        columns[name] = Column(name, survey, kinds.get(name), known, *roles, heading, format, options, usual, day_first)
    return columns
