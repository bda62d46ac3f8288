"""Ways to estimate a model's parameters. The rest of the package knows a method only by its traits.

The command line reads these before any library is loaded, so this file imports none.
"""

from dataclasses import dataclass
from typing import Literal

MethodName = Literal[
    "plain", "forward", "backward", "stepwise", "ridge", "lasso", "elastic-net", "mae", "mape", "robust"
]
DEFAULT_METHOD: MethodName = "plain"
RESISTANT_METHOD: MethodName = "robust"


@dataclass(frozen=True, kw_only=True)
class Traits:
    # Those of the options that some methods have no use for.
    options: tuple[str, ...] = ()
    adds: bool = False
    removes: bool = False
    l1_ratio: float | None = None
    # What it minimises in place of the family's deviance, and whether that is a share of the target.
    absolute_loss: str | None = None
    relative: bool = False
    # It gives far rows less weight, and has standard errors of its own.
    resists: bool = False

    @property
    def selects(self) -> bool:
        return self.adds or self.removes

    @property
    def penalises(self) -> bool:
        return "lambda_" in self.options

    @property
    def has_inference(self) -> bool:
        return "se" in self.options or self.resists

    @property
    def drops_terms(self) -> bool:
        return self.selects or (self.penalises and self.l1_ratio != 0)

    @property
    def fits_wide_data(self) -> bool:
        return self.adds or self.penalises


_SELECTION = ("criterion", "enter", "stay", "keep", "choose", "se")
METHODS: dict[str, Traits] = {
    "plain": Traits(options=("se",)),
    "forward": Traits(options=_SELECTION, adds=True),
    "backward": Traits(options=_SELECTION, removes=True),
    "stepwise": Traits(options=_SELECTION, adds=True, removes=True),
    "ridge": Traits(options=("lambda_", "choose"), l1_ratio=0.0),
    "lasso": Traits(options=("lambda_", "choose"), l1_ratio=1.0),
    "elastic-net": Traits(options=("lambda_", "choose", "l1_ratio")),
    "mae": Traits(absolute_loss="least absolute errors"),
    "mape": Traits(absolute_loss="least relative errors", relative=True),
    "robust": Traits(resists=True),
}
