"""Formulas as data. Names and calls are replaced by placeholders before any parser sees them, and nothing is run."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

from regreport import limits
from regreport.data.expressions import FUNCTIONS, column
from regreport.data.names import Header
from regreport.errors import InputError
from regreport.results.model import Expression, Operation, Variable
from regreport.wording import quoted

_NAME = r"`(?:[^`]|``)+`|[^\W\d][\w.]*"
_TOKEN = re.compile(rf"{_NAME}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\*\*|\S")
_OPERATORS: dict[type, Operation] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_ALLOWED = "A formula may use + - * : . ( ), C(), I(), poly(), log(), log1p(), sqrt() and exp()."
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
    return [token for token, after in pairwise([*tokens, ""]) if _is_name(token) and after != "("]


def response_column(text: str) -> str | None:
    """The first name left of the ~, before any header is known."""
    return next(map(_unquoted, _column_tokens(_tokens(text.partition("~")[0]))), None) if "~" in text else None


def has_dot(text: str) -> bool:
    return "." in _tokens(text)


def columns_in(text: str, header: Header) -> list[str]:
    tokens = _tokens(text)
    for token, after in pairwise([*tokens, ""]):
        if _is_name(token) and after == "(" and token not in (*FUNCTIONS, "C", "I", "poly"):
            raise InputError(f"{quoted(token + '()')} is not allowed in a formula. {_ALLOWED}")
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
    if response.degree > 1:
        raise InputError("poly() cannot be the target.")
    variables: list[Variable] = []

    def placeholder(variable: Variable) -> str:
        if variable not in variables:
            variables.append(variable)
        return f"v{variables.index(variable)}"

    words: list[str] = []
    rest = tokens[split + 1 :]
    while rest:
        length = _call_length(rest) if _is_name(rest[0]) and rest[1:2] == ["("] else 1
        token = rest[0]
        if _is_name(token):
            words.append(placeholder(_variable(rest[:length], header)))
        elif token == ".":
            others = [Variable(name, column(name)) for name in usable if name not in response.expression.columns]
            words.append(f"({' + '.join(map(placeholder, others)) or '1'})")
        elif token in ("^", "**") and words[-1:] != [")"] and not "".join(words[-1:]).endswith(")"):
            raise InputError("In a formula x^2 would mean just x. Write I(x^2) for a square.")
        elif token in (*"+-*:()^", "**", "0", "1") or (token.isdecimal() and words[-1:] in (["^"], ["**"])):
            words.append(token)
        else:
            raise InputError(
                f"{quoted(token)} is not allowed here in a formula. {_ALLOWED} Put odd names in `backticks`."
            )
        rest = rest[length:]
    terms = _expanded(words)
    products = (sorted({int(factor[1:]) for factor in term}) for term in terms if term != ["1"])
    return Formula(response, tuple(tuple(variables[i] for i in term) for term in products), ["1"] in terms)


def _expanded(words: list[str]) -> list[list[str]]:
    from formulaic import Formula as Parsed
    from formulaic.errors import FormulaicError

    if _most_terms(words) > 10 * limits.COEFFICIENTS:
        raise InputError(f"The formula has more terms than the limit of {limits.COEFFICIENTS:,} coefficients.")
    try:
        return [[factor.expr for factor in term.factors] for term in Parsed(" ".join(words))]
    except (FormulaicError, ValueError, TypeError, StopIteration, RecursionError):
        raise InputError(f"The formula is not well formed. Check its brackets and operators. {_ALLOWED}") from None


def _most_terms(words: list[str]) -> float:
    """A bound on the work of expanding a formula, which grows exponentially with its products."""
    sums, products, last, joined = [0.0], [1.0], 1.0, False
    for token in re.findall(r"\*\*|\w+|\S", " ".join(words)):
        if token == "(":
            sums, products = [*sums, 0.0], [*products, 1.0]
        elif token in "+-":
            sums[-1], products[-1] = sums[-1] + products[-1], 1.0
        elif token == ")" and len(sums) > 1:
            last = sums.pop() + products.pop()
            products[-1] *= last
        elif token.isdecimal() and joined:
            products[-1] *= min(last, 1e6) ** min(int(token[:3]) - 1, 30)
        elif token == "*":
            products[-1] *= 2
        joined = token in ("^", "**")
    return sum(sums) + sum(products)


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
        if _is_name(token) and after != "(":
            names.append(header.resolve(_unquoted(token)))
            source.append(f"v{len(names) - 1}")
            shown.append(names[-1])
        else:
            source.append("**" if token == "^" else token)
            shown.append(", " if token == "," else f" {token} " if token in "+-" and shown[-1:] != ["("] else token)
    name = "".join(shown)
    try:
        match node := ast.parse(" ".join(source), mode="eval").body:
            case ast.Call(func=ast.Name(id="C"), args=[ast.Name()], keywords=[]):
                return Variable(names[0], column(names[0]), levels=())
            case ast.Call(func=ast.Name(id="poly"), args=[base, ast.Constant(value=int(degree))], keywords=[]):
                if not 1 <= degree <= _MOST_POWERS:
                    raise InputError(f"poly() takes a degree from 1 to {_MOST_POWERS}.")
                variable = Variable(name, _expression(base, names), degree=degree)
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
        case ast.Call(func=ast.Name(id="I"), args=[argument], keywords=[]):
            return inner(argument)[0]
        case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]) if function in FUNCTIONS:
            return Expression(cast(Operation, function), inner(argument))
    raise ValueError(node)


def written(response: Variable, terms: Iterable[Sequence[Variable]], intercept: bool) -> str:
    """The formula as text that parses back to it."""
    right = [":".join(map(source_of, term)) for term in terms] or ["1"]
    return f"{source_of(response)} ~ {' + '.join(right)}{'' if intercept else ' - 1'}"


def source_of(variable: Variable) -> str:
    text = _source(variable.expression)
    if variable.degree > 1:
        return f"poly({text}, {variable.degree})"
    if variable.levels == ():
        return f"C({text})"
    return text if variable.expression.op in (*FUNCTIONS, "column") else f"I({text})"


def _source(expression: Expression, nested: bool = False) -> str:
    if expression.op == "column":
        plain = re.fullmatch(r"[^\W\d][\w.]*", expression.column)
        return expression.column if plain else f"`{expression.column.replace('`', '``')}`"
    if expression.op == "number":
        text = repr(expression.value).removesuffix(".0")
        return f"({text})" if expression.value < 0 else text
    if expression.op in FUNCTIONS:
        return f"{expression.op}({_source(expression.args[0])})"
    operator = f" {expression.op} " if expression.op in "+-" else expression.op
    text = operator.join(_source(argument, nested=True) for argument in expression.args)
    return f"({text})" if nested else text
