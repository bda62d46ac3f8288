"""Requirements as JUnit XML: one test case for each rule."""

from xml.etree import ElementTree

from regreport.render.common import shown_actual
from regreport.results.base import Requirement
from regreport.results.others import Batch, Diff, Groups, Job
from regreport.results.report import Report
from regreport.wording import visible


def to_junit(result: Report | Groups | Diff | Batch) -> str:
    if isinstance(result, Batch):
        jobs = result.jobs
    else:
        rules = result.requirements if not isinstance(result, Diff) else (drift_requirement(result),)
        jobs = (Job(result.title, 0, result.verdict.headline, requirements=rules),)
    root = ElementTree.Element("testsuites", name="regreport")
    for job in jobs:
        name = visible(job.name)
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        for requirement in job.requirements:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=visible(requirement.rule))
            if not requirement.passed:
                ElementTree.SubElement(case, "failure", message=visible(f"actual: {shown_actual(requirement)}"))
        # A job with no rules still shows that it ran, since CI systems take an empty file for a fault.
        if not job.requirements:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name="the report is made")
            if job.exit_code > 1:
                ElementTree.SubElement(case, "error", message=visible(job.headline))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def drift_requirement(diff: Diff) -> Requirement:
    return Requirement("no drift from the baseline", not diff.drifted, diff.verdict.headline)
