"""Every option of an analysis, defined once for the command line, job files and the Python API."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec

from regreport.errors import InputError, did_you_mean
from regreport.estimators import DEFAULT_METHOD, METHODS, MethodName
from regreport.families import FamilyName
from regreport.wording import exact, listed, shell_word, spelt_out

Names = Sequence[str]
WeightKind = Literal["sampling", "frequency", "precision"]


@dataclass(frozen=True)
class Help:
    group: str
    text: str
    metavar: str | None = None
    short: str | None = None
    opposite: str | None = None


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """What the user asked for."""

    target: Annotated[str | None, Help("Model", "The column to explain.", "COL", "-y")] = None
    predictors: Annotated[Names, Help("Model", "Columns that explain it. Default: all usable.", "A,B", "-x")] = ()
    drop: Annotated[Names, Help("Model", "Columns to leave out.", "A,B")] = ()
    formula: Annotated[str | None, Help("Model", 'Such as "log(y) ~ x + I(x^2) + a*b".', "TEXT", "-f")] = None
    where: Annotated[str | None, Help("Model", 'Keep the rows that meet it, such as "age >= 18".', "TEXT")] = None
    no_intercept: Annotated[bool, Help("Model", "Force the fit through the origin.")] = False
    weights: Annotated[str | None, Help("Model", "A column of row weights.", "COL")] = None
    weight_kind: Annotated[WeightKind | None, Help("Model", "What the weights mean. Default: by their name.")] = None
    absorb: Annotated[Names, Help("Model", "Columns whose levels each get a fixed effect.", "A,B")] = ()
    endogenous: Annotated[Names, Help("Model", "Predictors to instrument, by two-stage least squares.", "A,B")] = ()
    instruments: Annotated[Names, Help("Model", "Columns that move them, and nothing else.", "A,B")] = ()
    reference: Annotated[Names, Help("Model", "The level that others are compared with.", "COL=LEVEL")] = ()
    order: Annotated[Names, Help("Model", "A column's levels, from low to high.", "COL=A,B,C")] = ()
    family: Annotated[FamilyName | None, Help("Model", "Default: by the target's values.")] = None
    exposure: Annotated[str | None, Help("Model", "What each count is out of, such as years at risk.", "COL")] = None
    event: Annotated[str | None, Help("Model", "The target value whose odds are modelled.", "VALUE")] = None
    threshold: Annotated[float, Help("Model", "The probability from which the event is predicted.", "P")] = 0.5

    method: Annotated[MethodName, Help("Method", "How to fit.")] = DEFAULT_METHOD
    criterion: Annotated[Literal["p", "aic", "bic"], Help("Method", "What selection steps go by.")] = "p"
    enter: Annotated[float, Help("Method", "A term enters below this p-value.", "P")] = 0.05
    stay: Annotated[float, Help("Method", "A term is removed above this p-value.", "P")] = 0.05
    keep: Annotated[Names, Help("Method", "Terms that selection must keep.", "A,B")] = ()
    lambda_: Annotated[float | None, Help("Method", "The penalty, on glmnet's scale. Default: tuned.", "X")] = None
    l1_ratio: Annotated[float, Help("Method", "The lasso's share of an elastic net.", "X")] = 0.5
    choose: Annotated[Literal["last", "best", "simplest"] | None, Help("Method", "Which step or penalty wins.")] = None

    alpha: Annotated[float, Help("Inference", "Significance level; 0.05 gives 95% intervals.", "P")] = 0.05
    se: Annotated[Literal["auto", "classical", "hc1", "hc3", "hac"], Help("Inference", "Standard errors.")] = "auto"
    cluster: Annotated[str | None, Help("Inference", "One or two columns that group related rows.", "A,B")] = None
    test: Annotated[Names, Help("Inference", 'Hypotheses to test jointly, such as "a = 2*b, c = 0".', "TEXT")] = ()
    crude: Annotated[bool, Help("Inference", "Set each unadjusted estimate beside the adjusted one.")] = False
    impute: Annotated[int | None, Help("Inference", "Fill the predictors' gaps M times, and pool.", "M")] = None
    means: Annotated[Names, Help("Inference", "Categories to give adjusted means and Tukey tests for.", "A,B")] = ()

    split: Annotated[str | None, Help("Validation", "Train/test or train/validation/test shares.", "60/20/20")] = None
    repeats: Annotated[int, Help("Validation", "Draw the split or the folds this many times.", "N")] = 1
    cv: Annotated[int | None, Help("Validation", "Cross-validate with K folds.", "K")] = None
    split_column: Annotated[str | None, Help("Validation", "A column of train, validation and test.", "COL")] = None
    fold_column: Annotated[str | None, Help("Validation", "A column that names each row's fold.", "COL")] = None
    time: Annotated[str | None, Help("Validation", "The column that puts rows in time order.", "COL")] = None
    window: Annotated[str | None, Help("Validation", "Sliding train/validation/test periods.", "2/1/1")] = None
    period: Annotated[
        Literal["day", "week", "month", "quarter", "year"] | None, Help("Validation", "The unit of --window.")
    ] = None
    seed: Annotated[int, Help("Validation", "Seeds splits and samples.", "N")] = 0

    sep: Annotated[str | None, Help("Reading", 'The separator: one character, "tab" or "space".', "CHAR")] = None
    decimal: Annotated[Literal[".", ","] | None, Help("Reading", "The decimal mark.")] = None
    encoding: Annotated[str | None, Help("Reading", "The text encoding, such as cp1251.", "NAME")] = None
    skip_rows: Annotated[int | None, Help("Reading", "How many rows stand above the header.", "N")] = None
    sheet: Annotated[str | None, Help("Reading", "A workbook's sheet, by name or number.", "NAME")] = None
    na: Annotated[Names, Help("Reading", "More values that mean missing.", "A,B")] = ()
    not_na: Annotated[Names, Help("Reading", "Values that do not mean missing.", "A,B")] = ()
    day_first: Annotated[bool | None, Help("Reading", "How 01/02/2024 is meant.", opposite="--month-first")] = None
    categorical: Annotated[Names, Help("Reading", "Columns to read as categories.", "A,B")] = ()
    numeric: Annotated[Names, Help("Reading", "Columns to read as numbers; other cells are missing.", "A,B")] = ()
    exclude_rows: Annotated[Sequence[int | str], Help("Reading", "Spreadsheet rows to leave out.", "82,223")] = ()

    title: Annotated[str | None, Help("Output", "The report's title.", "TEXT")] = None
    label: Annotated[Names, Help("Output", 'A name and unit, such as "KM=Mileage (km)".', "COL=TEXT")] = ()
    no_row_data: Annotated[bool, Help("Output", "Leave out every single row's values and points.")] = False
    require: Annotated[Names, Help("CI", 'Exit 1 unless it holds, such as "adj_r2 >= 0.85".', "RULE")] = ()
    by: Annotated[str | None, Help("CI", "Fit each group of this column.", "COL")] = None
    scheduler: Annotated[str | None, Help("Scale", "Run on the Dask cluster at this address.", "ADDRESS")] = None

    def but(self, **changes: Any) -> "Options":
        return msgspec.structs.replace(self, **changes)


@dataclass(frozen=True)
class Option:
    name: str
    type: Any
    default: Any
    help: Help

    @property
    def flag(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def predicts(self) -> bool:
        """Whether it bears on scoring new rows with a saved model."""
        reads = self.help.group == "Reading" and self.name not in ("categorical", "numeric", "exclude_rows")
        return reads or self.name in ("require", "title")

    @property
    def repeatable(self) -> bool:
        return bool(self.default == ())


@cache
def all_options() -> dict[str, Option]:
    hints, defaults = get_type_hints(Options, include_extras=True), Options()
    return {name: Option(name, get_args(h)[0], getattr(defaults, name), get_args(h)[1]) for name, h in hints.items()}


NOT_COMPARED = (
    "method",
    "absorb",
    "endogenous",
    "instruments",
    "se",
    "test",
    "crude",
    "impute",
    "means",
    "label",
    "require",
    "by",
)
NOT_PREDICTED = tuple(name for name, option in all_options().items() if not option.predicts)
NOT_DESCRIBED = tuple(
    name
    for name, option in all_options().items()
    if option.help.group not in ("Reading", "Scale")
    and name not in ("predictors", "drop", "where", "by", "label", "title")
)
NOT_INSPECTED = tuple(
    name
    for name, option in all_options().items()
    if option.help.group not in ("Reading", "Scale") or name == "exclude_rows"
)


def parse_options(given: Mapping[str, Any]) -> Options:
    """An Options from long option names, in either spelling, with every value and combination checked."""
    by_key = {option.name.rstrip("_"): option for option in all_options().values()}
    values = {}
    for key, value in given.items():
        key = key.replace("-", "_").rstrip("_")
        if key == "month_first" and isinstance(value, bool):
            key, value = "day_first", not value
        if key not in by_key:
            raise InputError(f'There is no option "{key}".{did_you_mean(key, by_key)}')
        if value is not None:
            values[by_key[key].name] = _converted(by_key[key], value)
    options = Options(**values)
    for broken, message in _rules(options):
        if broken:
            raise InputError(message)
    return options


def _converted(option: Option, value: Any) -> Any:
    if isinstance(value, Mapping) and option.name in ("reference", "order", "label"):
        parts = {column: given if isinstance(given, list | tuple) else [given] for column, given in value.items()}
        value = [f"{column}={','.join(map(str, levels))}" for column, levels in parts.items()]
    if option.name == "cluster" and isinstance(value, list | tuple):
        value = ",".join(map(str, value)) or None
    if option.repeatable:
        items = [value] if isinstance(value, str | int | float) or not hasattr(value, "__iter__") else value
        return tuple(_text(option, item) for item in items)
    if isinstance(value, str) or option.name in ("event", "sheet"):
        value = _text(option, value)
    try:
        return msgspec.convert(value.item() if hasattr(value, "item") else value, option.type)
    except msgspec.ValidationError as error:
        choices = choices_of(option.type)
        expected = f"Use {listed(choices, 10, last='or')}" if choices else error
        raise InputError(f"{option.flag} cannot be {value!r}. {expected}.") from None


def _text(option: Option, value: object) -> str:
    # Python hands over the bytes of an argument that it cannot decode as lone surrogates.
    if re.search("[\ud800-\udfff]", text := str(value)):
        raise InputError(f"{option.flag} is not valid UTF-8 text. Check the encoding of your terminal or script.")
    return text


def parse_methods(values: Sequence[str]) -> list[str]:
    known = ["baseline", *METHODS]
    methods = list(dict.fromkeys(word.strip() for value in values for word in value.split(",") if word.strip()))
    for method in methods:
        if method not in known:
            raise InputError(
                f'There is no method "{method}".{did_you_mean(method, known)} There are {listed(known, 10)}.'
            )
    return methods


def choices_of(hint: Any) -> list[str]:
    return [c for arg in get_args(hint) for c in ([arg] if isinstance(arg, str) else choices_of(arg))]


def shares(text: str | None) -> tuple[float, ...]:
    """The two or three positive numbers in "60/20/20", or none if the text is anything else."""
    if not text or not re.fullmatch(r"\d*\.?\d+(/\d*\.?\d+){1,2}", text):
        return ()
    parts = tuple(map(float, text.split("/")))
    return parts if min(parts) > 0 else ()


def may_impute(options: Options) -> bool:
    return options.method == DEFAULT_METHOD and not (options.absorb or options.endogenous or options.no_row_data)


def _rules(a: Options) -> list[tuple[object, str]]:
    schemes = [name for name in ("split", "cv", "split_column", "fold_column", "window") if getattr(a, name)]
    split, window = shares(a.split), shares(a.window)
    return [
        *((not 0 < getattr(a, p) < 1, f"--{p} must be between 0 and 1.") for p in ("alpha", "threshold")),
        *((not 0 < getattr(a, p) <= 1, f"--{p} must be above 0 and at most 1.") for p in ("enter", "stay")),
        (not 0 <= a.l1_ratio <= 1, "--l1-ratio must be from 0 (ridge) to 1 (lasso)."),
        (a.lambda_ is not None and not 0 <= a.lambda_ < float("inf"), "--lambda must be 0 or more."),
        (not 0 <= a.seed < 2**63, "--seed must be 0 or more, and below 2^63."),
        (a.skip_rows is not None and a.skip_rows < 0, "--skip-rows must be 0 or more."),
        (a.cv is not None and a.cv < 2, "--cv needs at least 2 folds."),
        (a.repeats < 1, "--repeats must be 1 or more."),
        (a.formula and a.predictors, "Give the predictors once: in --formula or in -x."),
        (a.split and round(sum(split), 6) not in (1, 100), "--split takes shares that add up to 100, such as 60/40."),
        (
            a.window and (not window or any(n % 1 for n in window)),
            "--window takes whole numbers of periods, such as 2/1/1 or 6/1.",
        ),
        (len(schemes) > 1, f"Choose one of {listed(all_options()[name].flag for name in schemes)}."),
        (a.repeats > 1 and not (a.split or a.cv), "--repeats needs --split or --cv."),
        (a.repeats > 1 and a.time, "--repeats cannot vary a split that follows --time. Use --window or --cv."),
        (a.weight_kind and not a.weights, "--weight-kind needs --weights to name the column."),
        (a.window and not a.time, "--window needs --time to name the column of times."),
        (a.period and not a.window, "--period is the unit of --window, which is not given."),
        (a.cluster and a.se in ("hc3", "hac"), f"--cluster sets the standard errors itself. Leave out --se {a.se}."),
        (any("=" not in pair for pair in a.reference), "--reference takes COLUMN=LEVEL."),
        (bool(a.endogenous) != bool(a.instruments), "--endogenous and --instruments need each other."),
        (
            (a.absorb or a.endogenous) and a.method != DEFAULT_METHOD,
            f"--absorb and --endogenous cannot go with --method {a.method}.",
        ),
        (
            a.absorb and a.se == "hc3",
            "HC3 needs each row's exact leverage, which --absorb does not give. Use --se hc1.",
        ),
        (a.impute is not None and not 2 <= a.impute <= 1000, "--impute takes from 2 to 1,000 imputations."),
        (
            a.impute and not may_impute(a),
            "--impute cannot go with --method, --absorb, --endogenous or --no-row-data.",
        ),
        (
            (a.test or a.crude) and (not METHODS[a.method].has_inference or METHODS[a.method].resists),
            f"--test and --crude cannot go with --method {a.method}.",
        ),
        (a.crude and (a.endogenous or a.impute), "--crude cannot go with --endogenous or --impute."),
        (any("=" not in pair for pair in a.label), "--label takes COLUMN=TEXT."),
        (any("=" not in pair for pair in a.order), "--order takes COLUMN=LOWEST,NEXT,HIGHEST."),
    ]


def _ignored_options(method: str) -> list[Option]:
    special = dict.fromkeys(name for traits in METHODS.values() for name in traits.options)
    return [all_options()[name] for name in special if name not in METHODS[method].options]


def for_method(options: Options, method: str) -> Options:
    """The options with this method, less those that it has no use for."""
    return options.but(method=method, **{option.name: option.default for option in _ignored_options(method)})


def check_fit(options: Options) -> None:
    """Refuse a fit with no target, or with options that its method would ignore."""
    check_target(options)
    for option in _ignored_options(options.method):
        if getattr(options, option.name) not in (option.default, "classical"):
            methods = (name for name, traits in METHODS.items() if option.name in traits.options)
            raise InputError(f"{option.flag} needs --method {listed(methods, last='or')}.")


def check_target(options: Options) -> None:
    if not (options.target or options.formula):
        raise InputError("Name the column to explain with -y (--target), or give a formula with -f.")


def given_options(options: Options) -> dict[str, Any]:
    """Those that differ from their defaults, as `regreport.fit` takes them."""
    values = {o: getattr(options, o.name) for o in all_options().values() if o.name != "scheduler"}
    return {o.name: list(map(str, v)) if o.repeatable else v for o, v in values.items() if v != o.default}


def command_line(
    files: Sequence[str], options: Options, command: str = "fit", more: Mapping[str, str] | None = None
) -> str:
    """The shell command that repeats an analysis, from the folder that holds its files. Their names are spelt out."""
    names = [f"./{name}" if name.startswith("-") and name != "-" else name for name in files]
    words = []
    for option in all_options().values():
        value = getattr(options, option.name)
        if value == option.default or option.name == "scheduler":
            continue
        if isinstance(value, bool):
            words.append(option.flag if value else str(option.help.opposite))
            continue
        values = [exact(v) if isinstance(v, float) else str(v) for v in (value if option.repeatable else [value])]
        if re.fullmatch(r"\w+,\w+", option.help.metavar or "") and not any("," in v for v in values):
            values = [",".join(values)]
        for text in values:
            words += [f"{option.flag}={text}"] if text.startswith("-") else [option.help.short or option.flag, text]
    words += [word for pair in (more or {}).items() if pair[1] for word in pair]
    return " ".join(map(shell_word, ["regreport", command, *names, *map(spelt_out, words)]))
