"""Requirements as JUnit XML: one test case for each rule."""

from xml.etree import ElementTree

from regreport.render.common import broken_rules, shown_actual
from regreport.results.others import Batch, Diff, Groups, Job, Monitoring
from regreport.results.report import Report
from regreport.wording import visible

# Reporters expect one, and a real one would change the bytes.
_TIME = "0"


def to_junit(result: Report | Groups | Diff | Batch | Monitoring) -> str:
    if isinstance(result, Batch):
        jobs = result.jobs
    else:
        rules = result.requirements if not isinstance(result, Diff) else (result.requirement,)
        jobs = (Job(result.title, 0, result.verdict.headline, requirements=rules),)
    root = ElementTree.Element("testsuites", name="regreport")
    for job in jobs:
        name = visible(job.name)
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        for requirement in job.requirements:
            case = _case(suite, visible(requirement.rule))
            if not requirement.passed:
                # Some reporters read the attribute, and GitLab the text.
                failure = ElementTree.SubElement(
                    case, "failure", message=visible(f"actual: {shown_actual(requirement)}")
                )
                failure.text = visible(broken_rules([requirement])[0])
        # A job with no rules still shows that it ran, since CI systems take an empty file for a fault.
        if not job.requirements:
            case = _case(suite, "the report is made")
            if job.exit_code > 1:
                ElementTree.SubElement(case, "error", message=visible(job.headline)).text = visible(job.headline)
    for element in (root, *root):
        element.set("time", _TIME)
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _case(suite: ElementTree.Element, name: str) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname=suite.attrib["name"], name=name, time=_TIME)
