"""From the options and a table's columns to the model that is meant: target, terms and what is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from regreport import limits
from regreport.design import formula as formulas
from regreport.design.codes import code_columns
from regreport.design.dependence import Dependence
from regreport.design.expressions import column, with_indicator
from regreport.design.factors import Factor, with_factors
from regreport.design.formula import Formula
from regreport.design.lags import series_of, with_lags
from regreport.design.periods import with_period
from regreport.design.response import Response, Transform
from regreport.design.roles import why_unusable
from regreport.engine.names import Header, level_matches, matches, resolve_level, split_names
from regreport.engine.table import ColumnInfo, Table, levels_key
from regreport.errors import InputError
from regreport.options import Options, all_options
from regreport.results.model import Expression, Series, Variable
from regreport.wording import listed, quoted

STEERING = ("weights", "exposure", "time", "split_column", "fold_column", "by")


@dataclass(frozen=True)
class Specification:
    table: Table
    options: Options
    formula: Formula
    response: Response
    # The columns that options name, by option.
    steering: Mapping[str, str]
    # The columns that the model does not use, and why.
    left_out: Mapping[str, str]
    series: Series | None = None
    factors: tuple[Factor, ...] = ()
    endogenous: tuple[str, ...] = ()
    # They stand among the formula's terms, last, until the first stage has been fitted.
    instruments: tuple[str, ...] = ()
    dependence: Dependence = field(default_factory=Dependence)

    @property
    def target(self) -> str:
        return self.response.target

    @property
    def variables(self) -> list[Variable]:
        return list({variable.name: variable for term in self.formula.terms for variable in term}.values())

    def is_category(self, variable: Variable) -> bool:
        expression = variable.expression
        return variable.levels is not None or (
            expression.op == "column" and self.table.columns[expression.column].kind == "categorical"
        )

    def category_info(self, variable: Variable) -> ColumnInfo:
        return self.table.columns[self.levels_key(variable.expression.column)]

    def levels_key(self, name: str) -> str:
        return levels_key(name) if levels_key(name) in self.table.columns else name

    @property
    def level_tests(self) -> list[Expression]:
        return [
            test for variable in (self.formula.response, *self.variables) for test in variable.expression.level_tests
        ]

    @property
    def lags(self) -> list[Expression]:
        return list({lag: None for v in (self.formula.response, *self.variables) for lag in v.expression.lags})

    @property
    def found(self) -> dict[str, str]:
        """The steering columns that no option names."""
        return {
            option: name
            for option, name in self.dependence.steering.items()
            if not getattr(self.options, option.removeprefix("second_"))
        }

    def allowing_for(self, dependence: Dependence) -> "Specification":
        columns = {
            name: self.table.bystanders[name] for name in dependence.steering.values() if name in self.table.bystanders
        }
        table = replace(self.table, columns={**self.table.columns, **columns})
        return replace(self, table=table, steering={**dependence.steering, **self.steering}, dependence=dependence)

    @property
    def complete_columns(self) -> list[str]:
        """Those in which a gap costs its row."""
        named = (name for option, name in self.steering.items() if option not in self.found)
        variables = [self.formula.response, *self.variables]
        return list(
            dict.fromkeys(
                [*(name for v in variables for name in v.expression.current), *named, *(f.name for f in self.factors)]
            )
        )

    @property
    def used_columns(self) -> list[str]:
        variables = [self.formula.response, *self.variables]
        return list(
            dict.fromkeys(
                [
                    *(name for v in variables for name in v.expression.columns),
                    *self.steering.values(),
                    *(f.name for f in self.factors),
                ]
            )
        )


def target_word(options: Options) -> str | None:
    return options.target or formulas.response_column(options.formula or "")


def levelled_words(options: Options) -> tuple[str, ...]:
    return (*formulas.category_words(options.formula or ""), *filter(None, (options.by, options.fold_column)))


def chooses_columns(options: Options) -> bool:
    return formulas.has_dot(options.formula) if options.formula else not options.predictors


def by_column(pairs: Sequence[str], header: Header) -> dict[str, str]:
    found = {}
    for pair in pairs:
        # Either side may hold an equals sign.
        cuts = [i for i, character in enumerate(pair) if character == "="]
        cut = next((i for i in cuts if matches(pair[:i], header.names)), cuts[0])
        found[header.resolve(pair[:cut])] = pair[cut + 1 :]
    return found


def references(options: Options, header: Header) -> dict[str, str]:
    return by_column(options.reference, header)


def ordered_columns(options: Options, header: Header) -> set[str]:
    return set(by_column(options.order, header))


def orders(options: Options, table: Table) -> dict[str, list[str]]:
    """Each column's levels in the order that was given. A level that these rows lack is passed over."""
    found = {}
    for name, text in by_column(options.order, table.header).items():
        info = table.columns.get(levels_key(name)) or table.columns.get(name)
        if not info or not info.levels:
            raise InputError(f"--order needs the target or a category in the model, and {quoted(name)} is neither.")
        words = [word for word in split_names([text], info.levels) if level_matches(word, info.levels)]
        found[name] = list(dict.fromkeys(resolve_level(word, info.levels, f"{name} level") for word in words))
    return found


def _steering(options: Options, header: Header) -> dict[str, str]:
    found = {option: header.resolve(word) for option in STEERING if (word := getattr(options, option))}
    if len(clusters := header.resolve_all([options.cluster or ""])) > 2:
        raise InputError(f"--cluster takes one column or two, and not {listed(map(quoted, clusters))}.")
    return found | dict(zip(("cluster", "second_cluster"), clusters, strict=False))


def steering_flag(option: str) -> str:
    return all_options()[option.removeprefix("second_")].flag


def wanted_columns(options: Options, header: Header) -> set[str]:
    """Every column that the model might use. A misspelt name is refused here, before the table is typed."""
    named = _named_columns(options, header) | set(header.resolve_all(options.absorb))
    dropped = set(header.resolve_all(options.drop))
    return named | (set(header.names) - dropped if chooses_columns(options) else set())


def id_columns(options: Options, header: Header) -> set[str]:
    """Those that are absorbed and serve as nothing else, so that they only tell units apart."""
    return set(header.resolve_all(options.absorb)) - _named_columns(options, header)


def _named_columns(options: Options, header: Header) -> set[str]:
    return {
        *header.resolve_all([*options.predictors, *options.endogenous, *options.instruments]),
        *formulas.columns_in(options.formula or "", header),
        *(formulas.parse_condition(options.where, header).columns if options.where else ()),
        *_steering(options, header).values(),
        *([header.resolve(options.target)] if options.target else []),
    }


def specify(table: Table, options: Options) -> Specification:
    table = with_period(table)
    header, steering = table.header, _steering(options, table.header)
    given = header.resolve(options.target) if options.target else None
    left_out = dict.fromkeys(header.resolve_all(options.drop), "named in --drop")
    absorbed, endogenous, instruments = (
        header.resolve_all(each) for each in (options.absorb, options.endogenous, options.instruments)
    )
    left_out |= dict.fromkeys(absorbed, "its effects are absorbed") | dict.fromkeys(instruments, "it is an instrument")
    usable = []
    if chooses_columns(options):
        left_out |= {name: f"it only steers the run ({steering_flag(o)})" for o, name in steering.items()}
        forced = set(header.resolve_all([*options.categorical, *options.numeric]))
        for name in header.names:
            if name not in left_out:
                reason = why_unusable(table.columns[name], name == header.names[0] and len(header.names) > 2)
                if reason and not (name in forced and reason.identifier):
                    left_out[name] = reason.text
                else:
                    usable.append(name)
    formula = _formula(options, header, given, usable)
    chosen = [name for name in usable if name not in header.resolve_all([*options.numeric, *options.categorical])]
    if codes := code_columns(table, chosen, formula.response.expression.columns[0]) if len(usable) > 2 else []:
        left_out |= dict.fromkeys(codes, "its values look like labels of groups; name it in -x to use it")
        formula = _formula(options, header, given, [name for name in usable if name not in codes])
    target = formula.response.expression.columns[0]
    if absorbed and (target in absorbed or not formula.intercept):
        raise InputError(
            "The target cannot be absorbed." if target in absorbed else "Absorbed effects include an intercept."
        )
    formula = _with_instruments(formula, endogenous, instruments, options.formula is None)
    spec = Specification(
        table,
        options,
        formula,
        Response(formula.response, transform=Transform.of(formula.response.expression)),
        steering,
        {},
        endogenous=tuple(endogenous),
        instruments=tuple(instruments),
    )
    for name in (*spec.used_columns, *absorbed):
        if problem := table.columns[name].problem:
            raise InputError(problem)
    modelled = {name for v in (formula.response, *spec.variables) for name in v.expression.columns} - set(instruments)
    spec = replace(spec, left_out={name: reason for name, reason in left_out.items() if name not in modelled})
    if not formula.terms and not (options.formula and formula.intercept):
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(spec.left_out.items())[:5])
        raise InputError(
            f"No column is left to explain {quoted(target)}{f' ({reasons})' if reasons else ''}. -x names one anyway."
        )
    for name in (name for name in absorbed if table.columns[name].kind in ("text", "empty")):
        raise InputError(f"{quoted(name)} has no values that could be levels, so it cannot be absorbed.")
    table, factors = with_factors(table, absorbed)
    return _with_categories(replace(spec, table=table, factors=factors))


def _with_instruments(
    formula: Formula, endogenous: Sequence[str], instruments: Sequence[str], may_add: bool
) -> Formula:
    used = {name for term in formula.terms for variable in term for name in variable.expression.current}
    response = set(formula.response.expression.columns)
    for name in (*endogenous, *instruments):
        if name in response or (name in instruments and name in {*used, *endogenous}):
            raise InputError(
                f"{quoted(name)} cannot be both {'an instrument' if name in instruments else 'endogenous'} and "
                f"{'the target' if name in response else 'a predictor'}. An instrument stays out of the model."
            )
    if (absent := [name for name in endogenous if name not in used]) and not may_add:
        raise InputError(f"--endogenous names {listed(map(quoted, absent))}, which the formula does not have.")
    return replace(formula, terms=(*formula.terms, *((Variable(n, column(n)),) for n in (*absent, *instruments))))


def _formula(options: Options, header: Header, target: str | None, usable: list[str]) -> Formula:
    dropped = set(header.resolve_all(options.drop))
    if options.formula:
        parsed = formulas.parse_formula(options.formula, header, target, usable)
    else:
        names = header.resolve_all(options.predictors) or [name for name in usable if name != target]
        parsed = Formula(
            Variable(str(target), column(str(target))), tuple((Variable(n, column(n)),) for n in names), True
        )
    response = set(parsed.response.expression.columns)
    terms = tuple(term for term in parsed.terms if not any(dropped & set(v.expression.columns) for v in term))
    if dropped & response:
        raise InputError(f"{quoted(parsed.response.name)} is the target, so it cannot be dropped.")
    if len(response) == 1 and any(response & set(variable.expression.current) for term in terms for variable in term):
        raise InputError(f"{quoted(next(iter(response)))} is the target, so it cannot be a predictor too.")
    return Formula(parsed.response, terms, parsed.intercept and not options.no_intercept)


def _with_categories(spec: Specification) -> Specification:
    table = spec.table
    variables = {variable for term in spec.formula.terms for variable in term}
    for variable in variables:
        plain = variable.expression.op == "column" and variable.degree == 1 and not variable.df
        for info in (table.columns[name] for name in variable.expression.numbers):
            if info.kind == "empty":
                raise InputError(f"{quoted(info.name)} has no values.")
            if info.not_numeric and (info.kind == "text" or len(info.levels) > 30 or not plain):
                raise InputError(f"In {quoted(info.name)}, {info.not_numeric}. {odd_cells_advice(info)}")
            if info.kind == "text":
                raise InputError(f"{quoted(info.name)} has more than {limits.LEVELS:,} levels, which is the limit.")
            if info.kind == "categorical" and not plain:
                raise InputError(f"{variable.name} needs numbers, but {quoted(info.name)} holds categories.")
        if variable.levels is not None:
            table, _ = table.levels_of(variable.expression.column)

    for test in spec.level_tests:
        levels = table.columns[test.column].levels
        if not levels:
            raise InputError(
                f"{quoted(test.column)} holds no categories to compare with {quoted(test.level)}. For a number, leave "
                "out the quotes."
            )
        level = resolve_level(test.level, levels, f"{test.column} level")
        table = with_indicator(table, test, test.column, np.array(levels) == level)

    def distinct(variable: Variable) -> Variable:
        """One column may serve both as a number and, in C(), as a category."""
        twin = msgspec.structs.replace(variable, levels=None)
        if variable.levels is None or twin not in variables:
            return variable
        return twin if spec.is_category(twin) else msgspec.structs.replace(variable, name=f"C({variable.name})")

    products = (tuple(dict.fromkeys(map(distinct, term))) for term in spec.formula.terms)
    terms = formulas.with_distinct_names(list({frozenset(term): term for term in products}.values()))
    for option, kinds, what in (
        ("weights", ("numeric",), "numbers"),
        ("exposure", ("numeric",), "numbers"),
        ("time", ("numeric", "date"), "dates or numbers"),
    ):
        if option in spec.steering and table.columns[spec.steering[option]].kind not in kinds:
            raise InputError(f"--{option} needs {what}, and {quoted(spec.steering[option])} holds something else.")
    for name in spec.steering.values():
        if table.columns[name].kind in ("text", "empty"):
            raise InputError(
                f"{quoted(name)} has {'no values' if not table.columns[name].present else 'too many values'}."
            )
    if "fold_column" in spec.steering:
        table, _ = table.levels_of(spec.steering["fold_column"])
    series = series_of(table, spec.steering) if spec.lags else None
    table = with_lags(table, spec.lags, series, {}) if series else table
    return replace(spec, table=table, formula=replace(spec.formula, terms=terms), series=series)


def odd_cells_advice(info: ColumnInfo) -> str:
    examples = f"They include {listed(map(quoted, info.odd_cells))}. " if info.odd_cells else ""
    return f"{examples}--numeric {quoted(info.name)} reads them as missing."
