"""One fit, or one for each group, with its rules judged."""

from collections.abc import Sequence

from regreport.commands.gates import parse_rules, with_requirements
from regreport.commands.tables import model_table
from regreport.options import Options
from regreport.reading.sources import Source
from regreport.results.others import Groups
from regreport.results.report import Report


def fit(sources: Sequence[Source], options: Options) -> Report | Groups:
    rules = parse_rules(options.require)
    solver = "scipy.sparse.csgraph" if options.absorb else "statsmodels.regression.linear_model"
    libraries = "pandas", solver, "statsmodels.nonparametric.smoothers_lowess", "regreport.commands.groups"
    with model_table(sources, options, *libraries) as table:
        from regreport.commands.groups import fit_groups
        from regreport.commands.report import make_report

        return with_requirements(fit_groups(table, options) if options.by else make_report(table, options), rules)
