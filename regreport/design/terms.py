"""The algebra of a formula's right side, by R's rules (Wilkinson and Rogers 1973; Chambers and Hastie 1992)."""

from collections.abc import Iterable, Sequence

from regreport import limits
from regreport.errors import InputError

# A term is the set of its variables' positions, held as the bits of a whole number.
Terms = list[int]
# Operators and digits are text. A variable, or all that a dot stands for, is a list of terms already.
Token = str | Terms

_MOST_PRODUCTS = 2_000_000


def expanded(tokens: Sequence[Token]) -> tuple[list[list[int]], bool]:
    """Each term's variables, the simplest terms first, and whether there is an intercept."""
    parser = _Parser([*tokens, ""][::-1])
    try:
        terms = parser.sum(adding=True)
    except RecursionError:
        raise _malformed() from None
    if parser.rest != [""]:
        raise _malformed()
    ordered = sorted(terms, key=int.bit_count)
    return [[i for i in range(term.bit_length()) if term >> i & 1] for term in ordered], parser.intercept


class _Parser:
    """One method for each level of precedence. `adding` is false on the right of a minus."""

    def __init__(self, reversed_tokens: list[Token]) -> None:
        self.rest, self.intercept = reversed_tokens, True

    def _take(self, *choices: str) -> Token | None:
        return self.rest.pop() if self.rest[-1] in choices else None

    def sum(self, adding: bool) -> Terms:
        terms, sign = dict[int, None](), self._take("+", "-") or "+"
        while True:
            for term in self._product(adding == (sign == "+")):
                if sign == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            if not (following := self._take("+", "-")):
                return _distinct(terms)
            sign = following

    def _product(self, adding: bool) -> Terms:
        terms = self._interaction(adding)
        while operator := self._take("*", "/"):
            right = self._interaction(adding)
            if operator == "*":
                terms = _distinct([*terms, *right, *_crossed(terms, right)])
            else:
                within = sum({1 << i for term in terms for i in range(term.bit_length()) if term >> i & 1})
                terms = _distinct([*terms, *_crossed([within], right)])
        return terms

    def _interaction(self, adding: bool) -> Terms:
        terms = self._power(adding)
        while self._take(":"):
            terms = _crossed(terms, self._power(adding))
        return terms

    def _power(self, adding: bool) -> Terms:
        terms = base = self._atom(adding)
        if self._take("^", "**"):
            order = self.rest.pop()
            if not (isinstance(order, str) and order.isdecimal() and len(order) < 5 and int(order)):
                raise _malformed()
            for _ in range(min(int(order), len(base)) - 1):
                terms = _crossed(base, terms)
        return terms

    def _atom(self, adding: bool) -> Terms:
        if self.rest[-1] == "-":
            self.rest.pop()
            self._power(not adding)
            return []
        if isinstance(token := self.rest.pop(), list):
            return token
        if token in ("0", "1"):
            # Wherever it stands, a 0 or a 1 only settles the intercept.
            self.intercept = adding == (token == "1")
            return []
        if token == "(":
            terms = self.sum(adding)
            if self._take(")"):
                return terms
        raise _malformed()


def _crossed(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > _MOST_PRODUCTS:
        raise _too_many()
    return _distinct(a | b for a in left for b in right)


def _distinct(terms: Iterable[int]) -> Terms:
    if len(found := list(dict.fromkeys(terms))) > limits.COLUMNS:
        raise _too_many()
    return found


def _too_many() -> InputError:
    return InputError(f"The formula has more terms than the limit of {limits.COEFFICIENTS:,} coefficients.")


def _malformed() -> InputError:
    return InputError("The formula is not well formed. Check its brackets and operators.")
