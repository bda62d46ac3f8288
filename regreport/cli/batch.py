"""Running many jobs on all cores, where one job's failure stops no other."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

import msgspec

from regreport import progress
from regreport.commands.diff import diff
from regreport.commands.fit import fit
from regreport.commands.jobs import JobSpec
from regreport.commands.predict import predict
from regreport.engine.blocks import CORES
from regreport.errors import InputError
from regreport.files import check_outputs, load_report, same_file, write_files
from regreport.reading.sources import find_files, opened_sources
from regreport.render import formats
from regreport.render.document import Link
from regreport.render.junit import to_junit
from regreport.results.base import FORMAT_VERSION, Verdict
from regreport.results.codec import to_json
from regreport.results.others import Batch, Job
from regreport.results.report import Report
from regreport.wording import count, listed, quoted

_SUFFIXES = (".html", ".json", ".diff.html")
_OWN_FILES = ("index.html", "summary.md", "junit.xml")


def run_batch(jobs: Sequence[JobSpec], folder: Path, title: str) -> Batch:
    outputs = [folder / f"{job.name}{suffix}" for job in jobs for suffix in _SUFFIXES] + [
        folder / f for f in _OWN_FILES
    ]
    for baseline in filter(None, (job.baseline or job.model for job in jobs)):
        if same_file(baseline.parent, folder) and any(same_file(baseline, output) for output in outputs):
            raise InputError(
                f"This batch would overwrite the saved report {quoted(baseline.name)}. Keep a copy outside --out-dir."
            )
    check_outputs(outputs, list({path for job in jobs for path in job.data}), (".html", ".json", ".md", ".xml"))
    # If the run is cut short, no board from an earlier one should be taken for its result.
    for name in _OWN_FILES:
        (folder / name).unlink(missing_ok=True)
    results = _run_all(jobs, folder)
    for job in results:
        for suffix in _SUFFIXES if job.exit_code > 1 else _SUFFIXES[2:] if len(job.files) < 2 else ():
            (folder / f"{job.name}{suffix}").unlink(missing_ok=True)
    batch = Batch(FORMAT_VERSION, "batch", title, _verdict(results), tuple(results))
    contents = (formats.html(batch), formats.markdown(batch), to_junit(batch))
    write_files({folder / name: content for name, content in zip(_OWN_FILES, contents, strict=True)})
    return batch


def _run_all(jobs: Sequence[JobSpec], folder: Path) -> list[Job]:
    results = _run_together(jobs, folder, min(CORES, len(jobs)))
    # A worker that dies takes the whole pool with it, so the jobs that were lost get a process each.
    results = [result or _run_together([job], folder, 1)[0] for job, result in zip(jobs, results, strict=True)]
    died = "Its process died, perhaps for want of memory."
    return [result or Job(job.name, 3, died) for job, result in zip(jobs, results, strict=True)]


def _run_together(jobs: Sequence[JobSpec], folder: Path, workers: int) -> list[Job | None]:
    # Forked workers inherit the libraries that are loaded here, so start-up is paid once.
    import statsmodels.regression.linear_model  # noqa: F401

    import regreport.render.page  # noqa: F401

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    results: list[Job | None] = [None] * len(jobs)
    with ProcessPoolExecutor(workers, context, _start_worker) as pool, suppress(BrokenProcessPool):
        try:
            futures = [pool.submit(_run_job, job, folder) for job in jobs]
            for i in progress.tracked(range(len(jobs)), "Running jobs"):
                with suppress(BrokenProcessPool):
                    results[i] = futures[i].result()
        except (KeyboardInterrupt, SystemExit):
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise
    return results


def _start_worker() -> None:
    # Ctrl-C reaches every process; the parent alone decides what to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    progress.listener.set(None)
    # A worker that is not forked inherits none of the command line's silence.
    logging.captureWarnings(True)
    logging.disable()
    threading.Thread(target=_stop_with_parent, daemon=True).start()


def _stop_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _run_job(job: JobSpec, folder: Path) -> Job:
    try:
        return _reported(job, folder)
    except InputError as error:
        return Job(job.name, 2, str(error).replace(str(job.data[0].parent.absolute()) + "/", ""))
    except Exception as error:
        return Job(job.name, 3, f"A bug in regreport: {type(error).__name__}: {error}")
    except SystemExit:
        # The pool would take this for the job's result, and go on to the next job.
        os._exit(1)


def _reported(job: JobSpec, folder: Path) -> Job:
    baseline = load_report(job.baseline) if job.baseline else None
    with opened_sources(find_files(job.data)) as sources:
        result = predict(load_report(job.model), sources, job.options) if job.model else fit(sources, job.options)
    page, data, drift_page = (job.name + suffix for suffix in _SUFFIXES)
    files, links = {data: to_json(result)}, [Link("All reports", _OWN_FILES[0])]
    if baseline and isinstance(result, Report):
        changes = diff(baseline, result, job.options.alpha, gate=True)
        files[drift_page] = formats.html(changes, [*links, Link("The report", page)])
        result = msgspec.structs.replace(result, requirements=(*result.requirements, changes.requirement))
        links.append(Link("What changed", drift_page))
    files[page] = formats.html(result, links)
    write_files({folder / name: content for name, content in files.items()})
    pages, verdict = tuple(name for name in (page, drift_page) if name in files), result.verdict
    broken = not all(each.passed for each in result.requirements)
    return Job(job.name, int(broken), verdict.headline, pages, result.requirements, verdict.status)


def _verdict(jobs: Sequence[Job]) -> Verdict:
    if troubled := [job.name for job in jobs if job.exit_code]:
        return Verdict("fail", f"{len(troubled):,} of {count(len(jobs), 'job')} did not pass: {listed(troubled, 4)}.")
    return Verdict("pass", f"{'The job' if len(jobs) == 1 else f'All {len(jobs):,} jobs'} passed.")
