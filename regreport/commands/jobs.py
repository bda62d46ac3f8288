"""Job files: read and checked whole, before any job runs."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regreport.commands.gates import MONITORED, parse_rules
from regreport.errors import InputError, did_you_mean
from regreport.files import home_expanded
from regreport.options import NOT_PREDICTED, Options, check_fit, parse_options
from regreport.wording import listed, quoted, visible

_OWN_KEYS = ("name", "data", "baseline", "model")
# The batch's own files, and the names that Windows keeps for devices.
_RESERVED = re.compile(r"index|summary|junit|.*\.diff|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class JobSpec:
    name: str
    data: tuple[Path, ...]
    baseline: Path | None
    options: Options
    # A saved report to score the data with, in place of a fit.
    model: Path | None = None


def read_jobs(path: Path) -> list[JobSpec]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {quoted(str(path))}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{quoted(path.name)} is not valid TOML: {error}.") from None
    for key in content.keys() - {"defaults", "job"}:
        hint = did_you_mean(key, ("defaults", "job"))
        raise InputError(f"{quoted(path.name)} may hold [defaults] and [[job]] tables, not {quoted(key)}.{hint}")
    defaults, tables = content.get("defaults", {}), content.get("job")
    if not (
        isinstance(defaults, dict) and isinstance(tables, list) and tables and all(isinstance(t, dict) for t in tables)
    ):
        raise InputError(f"{quoted(path.name)} needs at least one [[job]] table, and at most one [defaults] table.")
    jobs: dict[str, JobSpec] = {}
    for position, table in enumerate(tables, 1):
        try:
            job = _job(_with_defaults(_spelt_alike(table), _spelt_alike(defaults)), path.parent)
            # Some file systems ignore case and Unicode form.
            if (key := unicodedata.normalize("NFKC", job.name).casefold()) in jobs:
                raise InputError(f"Its files would overwrite those of the job {quoted(jobs[key].name)}.")
        except InputError as error:
            raise InputError(
                f"Job {quoted(str(table.get('name', position)))} in {visible(path.name)}: {error}"
            ) from None
        jobs[key] = job
    return list(jobs.values())


def _spelt_alike(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}


def _with_defaults(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A job that scores a saved model passes over the defaults that only a fit can use."""
    if "model" not in defaults | table:
        return defaults | table
    unusable = {name.rstrip("_") for name in NOT_PREDICTED}
    if own := sorted(unusable & table.keys()):
        raise InputError(f"It scores a saved model, so it cannot take {listed(own, last='or')}.")
    return {key: value for key, value in defaults.items() if key not in (*unusable, "baseline")} | table


def _job(table: dict[str, Any], folder: Path) -> JobSpec:
    for key in table.keys() - set(_OWN_KEYS):
        if (hint := did_you_mean(key, _OWN_KEYS)) and key not in Options.__struct_fields__:
            raise InputError(f"There is no key {quoted(key)}.{hint}")
    options = parse_options({key: value for key, value in table.items() if key not in _OWN_KEYS})
    name, data, baseline, model = map(table.get, _OWN_KEYS)
    if (
        not isinstance(name, str)
        or not re.fullmatch(r"\w([\w .,()+&=-]{0,78}[\w)])?", name)
        or _RESERVED.fullmatch(name)
    ):
        raise InputError(
            "It needs a name that can be a file's: up to 80 letters, digits, spaces and . , ( ) + & = _ -, "
            "and not index, summary or junit."
        )
    files = [data] if isinstance(data, str) else data
    if (
        not isinstance(files, list)
        or not files
        or not all(isinstance(file, str) and file not in ("", "-") for file in files)
    ):
        raise InputError("It needs data: a file's path, or a list of them.")
    if not isinstance(baseline, str | None) or (baseline and options.by):
        raise InputError("A baseline is the path of one saved report, and cannot go with `by`.")
    if model is None:
        check_fit(options)
        parse_rules(options.require)
    elif isinstance(model, str) and model and not baseline:
        parse_rules(options.require, MONITORED)
    else:
        raise InputError("A model is the path of one saved report, and cannot go with a baseline.")
    paths = tuple(folder / home_expanded(file) for file in files)
    return JobSpec(
        name,
        paths,
        folder / home_expanded(baseline) if baseline else None,
        options.but(title=options.title or name),
        folder / home_expanded(model) if model else None,
    )
