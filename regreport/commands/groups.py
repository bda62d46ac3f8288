"""The same model, fitted in each group of rows."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np
from scipy import special

from regreport import limits
from regreport.commands.report import make_report
from regreport.design.specification import specify
from regreport.engine.summaries import Array
from regreport.engine.table import Block, Table
from regreport.errors import InputError
from regreport.explain.paragraphs import reference_levels
from regreport.explain.plots import across_groups
from regreport.families.targets import with_family
from regreport.options import Options, command_line
from regreport.progress import tracked
from regreport.results.base import FORMAT_VERSION, Finding, Note, Verdict, worst
from regreport.results.codec import as_read_back
from regreport.results.others import Group, Groups
from regreport.results.report import Coefficient
from regreport.wording import count, listed, visible

_MOST_PLOTS, _MOST_PLOTTED_GROUPS = 4, 30


def fit_groups(table: Table, options: Options) -> Groups:
    spec, family = with_family(specify(table, options))
    by = spec.steering["by"]
    coded, key = table.levels_of(by)
    info = coded.columns[key]
    if len(info.levels) > limits.GROUPS:
        raise InputError(f"--by {by} makes {len(info.levels):,} groups, and the limit is {limits.GROUPS:,}.")
    groups = []
    for code in tracked(range(len(info.levels)), "Fitting groups"):
        name, rows = info.levels[code], info.counts[code]
        if rows == 1 and options.no_row_data:
            continue
        try:
            report = make_report(coded.where(partial(_is_in, key, code)), options, family)
            groups.append(Group(name, rows, None, msgspec.structs.replace(report, title=f"{by}: {name}", plots=())))
        except InputError as error:
            groups.append(Group(name, rows, str(error), None))
    if not any(group.report for group in groups):
        raise InputError(
            f"No group could be fitted. {f'{groups[0].name}: {groups[0].error}' if groups else 'Each has one row.'}"
        )
    shared = _shared_coefficients(groups)
    differing = _differing(shared, options.alpha)
    plotted = [*differing, *(name for name in shared if name not in differing)][:_MOST_PLOTS]
    notes = [Note("warning", f"No group holds the {count(info.missing, 'row')} with no {by}.")] if info.missing else []
    if lone := len(info.levels) - len(groups):
        notes.append(Note("info", f"--no-row-data leaves out {count(lone, 'group')} of one row."))
    result = Groups(
        format_version=FORMAT_VERSION,
        kind="groups",
        title=visible(options.title or f"What goes with {spec.target}, by {by}"),
        command=command_line(table.origin.files, options),
        verdict=_verdict(groups, differing),
        by=by,
        groups=tuple(groups),
        requirements=(),
        notes=(*notes, *_reference_notes(groups), *_shared_notes(groups)),
        plots=tuple(
            across_groups(i, name, shared[name][:_MOST_PLOTTED_GROUPS], options.alpha)
            for i, name in enumerate(plotted, 1)
        ),
    )
    return as_read_back(result)


def _is_in(key: str, code: int, block: Block) -> Array:
    inside: Array = block.columns[key] == code
    return inside


def _references(groups: Sequence[Group]) -> dict[str, dict[str, str]]:
    """For each category, each group's reference level."""
    found: dict[str, dict[str, str]] = {}
    for group in groups:
        for name, level in reference_levels(group.report).items() if group.report else ():
            found.setdefault(name, {})[group.name] = level
    return found


def _shared_notes(groups: Sequence[Group]) -> Iterator[Note]:
    """Notes that every group has, such as those on reading the file, and each group's own warnings."""
    fitted = {group.name: group.report.notes for group in groups if group.report}
    common = [note for note in next(iter(fitted.values())) if all(note in notes for notes in fitted.values())]
    yield from common
    for name, notes in fitted.items():
        yield from (Note(n.level, f"{name}: {n.text}") for n in notes if n not in common and n.level == "warning")


def _reference_notes(groups: Sequence[Group]) -> Iterator[Note]:
    for name, references in _references(groups).items():
        if len(set(references.values())) > 1:
            each = listed(f"{level} in {group}" for group, level in references.items())
            yield Note(
                "warning",
                f"{name} is compared with {each}, so its coefficients differ in meaning. --reference sets one level.",
            )


def _shared_coefficients(groups: Sequence[Group]) -> dict[str, list[tuple[str, Coefficient]]]:
    """The slopes that mean the same in several groups, the strongest first."""
    unlike = {name for name, references in _references(groups).items() if len(set(references.values())) > 1}
    found: dict[str, list[tuple[str, Coefficient]]] = {}
    target = next(group.report.model.target for group in groups if group.report)
    for group in groups:
        for c in group.report.coefficients if group.report else ():
            if c.standardized is not None and not unlike & {target, c.term, *c.term.split(":")}:
                found.setdefault(c.name, []).append((group.name, c))
    shared = [(name, each) for name, each in found.items() if len(each) > 1]
    return dict(sorted(shared, key=lambda item: -np.mean([abs(c.standardized or 0) for _, c in item[1]])))


def _differing(shared: dict[str, list[tuple[str, Coefficient]]], alpha: float) -> list[str]:
    """Cochran's Q on robust errors, allowing for the number of coefficients."""
    differing = []
    for name, each in shared.items():
        pairs = [(c.estimate, max(c.hc3_std_error, c.std_error or 0)) for _, c in each if c.hc3_std_error]
        if len(pairs) > 1:
            estimates, errors = np.array(pairs).T
            q = (((estimates - np.average(estimates, weights=errors**-2)) / errors) ** 2).sum()
            differing += [name] if special.chdtrc(len(pairs) - 1, q) * len(shared) < alpha else []
    return differing


def _verdict(groups: Sequence[Group], differing: Sequence[str]) -> Verdict:
    fitted = [group.report for group in groups if group.report]
    tested = len(fitted) > 1 and fitted[0].model.se
    contrast = (
        f"The groups differ in {listed(differing, 4)}." if differing else "No coefficient clearly differs between them."
    )
    findings = [Finding("warn", f"{group.name} was not fitted. {group.error}") for group in groups if group.error]
    troubled = [(g.name, g.report.verdict) for g in groups if g.report and g.report.verdict.status != "pass"]
    findings += [Finding(verdict.status, f"{name}: {verdict.headline}") for name, verdict in troubled]
    status = worst(*(report.verdict.status for report in fitted), "warn" if findings else "pass")
    headline = f"{len(fitted):,} of {count(len(groups), 'group')} fitted. {contrast if tested else ''}"
    return Verdict(status, headline.strip(), tuple(findings[:10]))
