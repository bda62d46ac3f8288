"""What differs between kinds of target. A family is one file, and its name here.

The command line reads the names before any library is loaded, so this file imports none.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from regreport.families.base import Family

FamilyName = Literal["linear", "logistic", "probit", "poisson", "negative-binomial", "gamma", "ordinal", "multinomial"]


def family_named(name: str) -> "type[Family]":
    family: type[Family] = import_module(f"{__name__}.{name.replace('-', '_')}").FAMILY
    return family
