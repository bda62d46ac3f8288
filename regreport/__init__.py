"""Turn a raw CSV into a regression report that a statistician would sign.

import regreport
report = regreport.fit("cars.csv", target="Price")
report.save("report.html")
"""

from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "Description",
    "Diff",
    "Groups",
    "InputError",
    "Inspection",
    "ModelTable",
    "Monitoring",
    "Report",
    "compare",
    "describe",
    "diff",
    "fit",
    "inspect",
    "load",
    "table",
]

if TYPE_CHECKING:
    from regreport.api import (
        Comparison,
        Description,
        Diff,
        Groups,
        Inspection,
        ModelTable,
        Monitoring,
        Report,
        compare,
        describe,
        diff,
        fit,
        inspect,
        load,
        table,
    )
    from regreport.errors import InputError


def __getattr__(name: str) -> Any:
    # The command line imports this package too, and must not wait for pandas to print its help.
    if name in __all__:
        from regreport import api

        return getattr(api, name)
    raise AttributeError(f"module 'regreport' has no attribute {name!r}")
