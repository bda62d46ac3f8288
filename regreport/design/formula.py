"""Formulas as data. Names and calls are replaced by placeholders before any parser sees them, and nothing is run."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import cast

from msgspec.structs import replace

from regreport import limits
from regreport.design.expressions import CONDITIONS, FUNCTIONS, column
from regreport.design.terms import Token, expanded
from regreport.engine.names import Header, resolve
from regreport.errors import InputError
from regreport.results.model import INTERCEPT, Expression, Operation, Variable
from regreport.wording import listed, quoted

_NAME = r"`(?:[^`]|``)+`|[^\W\d][\w.]*"
_TOKEN = re.compile(rf"{_NAME}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\*\*|[<>=!]=|\"[^\"]*\"|'[^']*'|\S")
_OPERATORS: dict[type, Operation] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_OPERATORS |= {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_OPERATORS |= {ast.And: "&", ast.Or: "|"}
_AS_PYTHON = {"^": "**", "&": "and", "|": "or"}
_CALLS = ("C", "factor", "I", "poly", "ns", "scale", "lag", "diff", *FUNCTIONS)
_ALLOWED = f"A formula may use + - * / : . ( ), {listed((f'{name}()' for name in _CALLS), 20)}."
_MOST_POWERS = 20


@dataclass(frozen=True)
class Formula:
    """A response and terms, each a product of variables. A variable with `levels=()` is a category."""

    response: Variable
    terms: tuple[tuple[Variable, ...], ...]
    intercept: bool


def term_name(term: Sequence[Variable]) -> str:
    return ":".join(variable.name for variable in term)


def _is_name(token: str) -> bool:
    return bool(re.fullmatch(_NAME, token))


def _unquoted(token: str) -> str:
    return token[1:-1].replace("``", "`") if token.startswith("`") and len(token) > 2 else token


def _tokens(text: str) -> list[str]:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(f"The formula is longer than the limit of {limits.FORMULA_CHARACTERS:,} characters.")
    return _TOKEN.findall(text)


def _column_tokens(tokens: Sequence[str]) -> list[str]:
    return [token for token, after in pairwise([*tokens, ""]) if _is_name(token) and after not in ("(", "=")]


def response_column(text: str) -> str | None:
    """The first name left of the ~, before any header is known."""
    return next(map(_unquoted, _column_tokens(_tokens(text.partition("~")[0]))), None) if "~" in text else None


def category_words(text: str) -> list[str]:
    """The names inside C(), before any header is known."""
    tokens = _tokens(text)
    return [
        _unquoted(tokens[i + 2])
        for i in range(len(tokens) - 2)
        if tokens[i] in ("C", "factor") and tokens[i + 1] == "("
    ]


def has_dot(text: str) -> bool:
    return "." in _tokens(text)


def columns_in(text: str, header: Header) -> list[str]:
    tokens = _tokens(text)
    for token, after in pairwise([*tokens, ""]):
        if _is_name(token) and after == "(" and token not in _CALLS:
            hint = "For offset(log(COL)), give --exposure COL." if token == "offset" else _ALLOWED
            raise InputError(f"{quoted(token + '()')} is not allowed in a formula. {hint}")
    return [header.resolve(_unquoted(token)) for token in _column_tokens(tokens)]


def parse_formula(text: str, header: Header, target: str | None, usable: Sequence[str]) -> Formula:
    """`usable` is what a dot stands for. `target` serves where the formula has no left side."""
    tokens = _tokens(text)
    split = tokens.index("~") if "~" in tokens else -1
    if split <= 0 and not target:
        raise InputError('The formula needs a target on its left, as in "y ~ x".')
    response = _variable(tokens[:split], header) if split > 0 else Variable(str(target), column(str(target)))
    if target and target not in response.expression.columns:
        raise InputError(f"-y names {quoted(target)}, but the formula explains {quoted(response.name)}. Give one.")
    if response.degree > 1 or response.df:
        raise InputError("poly() and ns() cannot be the target.")
    positions: dict[Variable, int] = {}

    def term_of(variable: Variable) -> int:
        return 1 << positions.setdefault(variable, len(positions))

    words: list[Token] = []
    rest = tokens[split + 1 :]
    while rest:
        length = _call_length(rest) if _is_name(rest[0]) and rest[1:2] == ["("] else 1
        token = rest[0]
        if _is_name(token):
            words.append([term_of(_variable(rest[:length], header))])
        elif token == ".":
            others = [name for name in usable if name not in response.expression.columns]
            words += ["(", [term_of(Variable(name, column(name))) for name in others], ")"]
        elif token in ("^", "**") and words[-1:] != [")"]:
            raise InputError("In a formula x^2 would mean just x. Write I(x^2) for a square.")
        elif token in (*"+-*/:()^", "**", "0", "1") or (token.isdecimal() and words[-1:] in (["^"], ["**"])):
            words.append(token)
        else:
            raise InputError(
                f"{quoted(token)} is not allowed here in a formula. {_ALLOWED} Put odd names in `backticks`."
            )
        rest = rest[length:]
    variables, (terms, intercept) = list(positions), expanded(words)
    return Formula(response, tuple(tuple(variables[i] for i in term) for term in terms), intercept)


def _call_length(tokens: Sequence[str]) -> int:
    depth = 0
    for length, token in enumerate(tokens, 1):
        depth += (token == "(") - (token == ")")
        if length > 1 and not depth:
            return length
    raise InputError(f"The bracket after {quoted(tokens[0])} in the formula is never closed.")


def _variable(tokens: Sequence[str], header: Header) -> Variable:
    names: list[str] = []
    source, shown = [], []
    for token, after in pairwise([*tokens, ""]):
        if _is_name(token) and after not in ("(", "="):
            names.append(header.resolve(_unquoted(token)))
            source.append(f"v{len(names) - 1}")
            shown.append(names[-1])
        else:
            is_text = len(token) > 1 and token[0] in "'\""
            source.append(repr(token[1:-1]) if is_text else _AS_PYTHON.get(token, token))
            spaced = token in ("+", "-", "=", *CONDITIONS) and shown[-1:] != ["("] and not "".join(shown).endswith(" ")
            shown.append(", " if token == "," else f" {token} " if spaced else token)
    name = "".join(shown)
    try:
        match node := ast.parse(" ".join(source), mode="eval").body:
            case ast.Call(func=ast.Name(id="C" | "factor"), args=[ast.Name()], keywords=[]):
                return Variable(names[0], column(names[0]), levels=())
            case ast.Call(func=ast.Name(id="poly"), args=[base, ast.Constant(value=int(degree))], keywords=[]):
                if not 1 <= degree <= _MOST_POWERS:
                    raise InputError(f"poly() takes a degree from 1 to {_MOST_POWERS}.")
                variable = Variable(name, _expression(base, names), degree=degree)
            case (
                ast.Call(func=ast.Name(id="ns"), args=[base, ast.Constant(value=int(df))], keywords=[])
                | ast.Call(
                    func=ast.Name(id="ns"), args=[base], keywords=[ast.keyword("df", ast.Constant(value=int(df)))]
                )
            ):
                if not 1 <= df <= _MOST_POWERS:
                    raise InputError(f"ns() takes degrees of freedom from 1 to {_MOST_POWERS}.")
                variable = Variable(name, _expression(base, names), df=df)
            case _:
                variable = Variable(name, _expression(node, names))
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(f"{quoted(name)} is not allowed in a formula. {_ALLOWED}") from None
    if not names:
        raise InputError(f"{quoted(name)} in the formula uses no column.")
    return variable


def _expression(node: ast.expr, names: Sequence[str], depth: int = 0) -> Expression:
    def inner(*nodes: ast.expr) -> tuple[Expression, ...]:
        return tuple(_expression(child, names, depth + 1) for child in nodes)

    match node if depth < 100 else None:
        case ast.Name(id=placeholder):
            return column(names[int(placeholder[1:])])
        case ast.Constant(value=int(value) | float(value)) if abs(value) < 1e300:
            return Expression("number", value=float(value))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Expression("*", (Expression("number", value=-1.0), *inner(operand)))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return Expression(_OPERATORS[type(op)], inner(left, right))
        case ast.Compare(
            left=ast.Name() as left, ops=[ast.Eq() | ast.NotEq() as op], comparators=[ast.Constant(value=str(level))]
        ):
            return Expression("is" if isinstance(op, ast.Eq) else "is not", column=inner(left)[0].column, level=level)
        case ast.Compare(left=left, ops=[comparison], comparators=[right]) if type(comparison) in _OPERATORS:
            return Expression(_OPERATORS[type(comparison)], inner(left, right))
        case ast.BoolOp(op=junction, values=values) if len(values) < 100:
            return reduce(lambda a, b: Expression(_OPERATORS[type(junction)], (a, b)), inner(*values))
        case ast.Call(func=ast.Name(id="I"), args=[argument], keywords=[]):
            return inner(argument)[0]
        case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]) if function in (*FUNCTIONS, "scale"):
            return Expression(cast(Operation, function), inner(argument))
        case ast.Call(func=ast.Name(id="lag" | "diff" as function), args=[argument, *more], keywords=[]):
            (base,), periods = inner(argument), ast.literal_eval(more.pop()) if more else 1
            if more or type(periods) is not int or periods < 1:
                raise InputError(f"{function}() takes a column and a whole number of periods, from 1.")
            if base.columns and len(base.nodes) < 100 and "scale" not in (each.op for each in base.nodes):
                lag = Expression("lag", (base,), value=float(periods))
                return lag if function == "lag" else Expression("-", (base, lag))
    raise ValueError(node)


def parse_condition(text: str, header: Header) -> Expression:
    """A constant in quotes is a number with a `level`, until its column says what it is."""
    names, source = list[str](), []
    for token, after in pairwise([*_tokens(text.replace("&&", "&").replace("||", "|").replace("%in%", " in ")), ""]):
        if token.lower() in ("and", "or", "not", "in"):
            source.append(token.lower())
        elif _is_name(token) and after != "(":
            names.append(resolve(_unquoted(token), header.names, advice=" In --where, a level goes in quotes."))
            source.append(f"v{len(names) - 1}")
        elif len(token) > 1 and token[0] in "'\"":
            source.append(repr(token[1:-1]))
        else:
            source.append({**_AS_PYTHON, "!": "not", "=": "=="}.get(token, token))
    try:
        found = _condition(ast.parse(" ".join(source), mode="eval").body, names)
        if not found.columns or {"lag", "scale"} & {node.op for node in found.nodes}:
            raise ValueError(text)
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read --where {quoted(text)}. It takes comparisons, in, missing(), and, or and not."
        ) from None
    return found


def _condition(node: ast.expr, names: Sequence[str]) -> Expression:
    def side(each: ast.expr) -> Expression:
        level = each.value if isinstance(each, ast.Constant) else None
        return Expression("number", level=level) if isinstance(level, str) and level else _expression(each, names)

    def joined(op: Operation, parts: Sequence[Expression]) -> Expression:
        """By halves, so that a long list makes no deep tree."""
        half = len(parts) // 2
        return Expression(op, (joined(op, parts[:half]), joined(op, parts[half:]))) if half else parts[0]

    def negated(inner: Expression) -> Expression:
        return Expression("==", (inner, Expression("number")))

    match node:
        case ast.BoolOp(op=junction, values=values):
            return joined(_OPERATORS[type(junction)], [_condition(each, names) for each in values])
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return negated(_condition(operand, names))
        case ast.Call(func=ast.Name(id="missing"), args=[ast.Name() as name], keywords=[]):
            return Expression("missing", column=side(name).column)
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as op], comparators=[among]):
            items = (among.elts if isinstance(among, ast.Tuple | ast.List) else []) or [among]
            found = joined("|", [Expression("==", (side(left), side(each))) for each in items])
            return found if isinstance(op, ast.In) else negated(found)
        case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _OPERATORS for op in ops):
            pairs = zip(ops, pairwise(map(side, [left, *others])), strict=True)
            return joined("&", [Expression(_OPERATORS[type(op)], pair) for op, pair in pairs])
    raise ValueError(node)


def differenced(expression: Expression) -> Expression:
    return Expression("-", (expression, Expression("lag", (expression,), value=1.0)))


def _series_call(expression: Expression) -> str | None:
    is_diff = expression.op == "-" and expression.args[1].op == "lag" and expression.args[1].args == expression.args[:1]
    if expression.op != "lag" and not is_diff:
        return None
    periods = expression.args[1].value if is_diff else expression.value
    return f"{'diff' if is_diff else 'lag'}({_source(expression.args[0])}{f', {periods:.0f}' if periods > 1 else ''})"


def written(response: Variable, terms: Iterable[Sequence[Variable]], intercept: bool) -> str:
    """The formula as text that parses back to it."""
    right = [":".join(map(source_of, term)) for term in terms] or ["1"]
    return f"{source_of(response)} ~ {' + '.join(right)}{'' if intercept else ' - 1'}"


def source_of(variable: Variable) -> str:
    text = _source(variable.expression)
    if variable.degree > 1:
        return f"poly({text}, {variable.degree})"
    if variable.df:
        return f"ns({text}, {variable.df})"
    # Levels that look like numbers or dates would be read as such, were it not for C().
    if variable.levels is not None and all(re.fullmatch(r"[-.]?\d[-+\d .:e]*", level) for level in variable.levels):
        return f"C({text})"
    return (
        text
        if variable.expression.op in (*FUNCTIONS, "scale", "column") or _series_call(variable.expression)
        else f"I({text})"
    )


def text_of(expression: Expression) -> str:
    """The expression as a sentence shows it."""
    return expression.column if expression.op == "column" else _source(expression, nested=True)


def _source(expression: Expression, nested: bool = False) -> str:
    if expression.op == "column":
        return _typed(expression.column)
    if call := _series_call(expression):
        return call
    if expression.op == "number":
        text = repr(expression.value).removesuffix(".0")
        return f"({text})" if expression.value < 0 else text
    if expression.level_tests[:1] == (expression,):
        mark = "'" if '"' in expression.level else '"'
        text = f"{_typed(expression.column)} {'==' if expression.op == 'is' else '!='} {mark}{expression.level}{mark}"
        return f"({text})" if nested else text
    if len(expression.args) == 1:
        return f"{expression.op}({_source(expression.args[0])})"
    operator = f" {expression.op} " if expression.op in ("+", "-", *CONDITIONS) else expression.op
    text = operator.join(_source(argument, nested=True) for argument in expression.args)
    if expression.op == "*" and expression.args[0].value == -1:
        text = "-" + _source(expression.args[1], nested=True)
    return f"({text})" if nested else text


def _typed(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name.replace('`', '``')}`"


def with_distinct_names(terms: Sequence[Sequence[Variable]]) -> tuple[tuple[Variable, ...], ...]:
    """Where a column is named like a term or a coefficient, such as a:b or g[x], names are shown as they are typed."""
    variables = {variable for term in terms for variable in term}
    names = Counter([INTERCEPT, *(v.name for v in variables), *(term_name(term) for term in terms if len(term) > 1)])
    stems = {*names, *(name for v in variables if v.degree > 1 for name in v.expression.columns)}

    def taken(name: str) -> bool:
        return names[name] > 1 or any(name[: mark.start()] in stems for mark in re.finditer(r"\[.+\]$|\^\d+$", name))

    if not any(map(taken, names)):
        return tuple(map(tuple, terms))
    return tuple(tuple(replace(variable, name=source_of(variable)) for variable in term) for term in terms)
