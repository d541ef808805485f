"""A budget check as JUnit XML: one test case for each limit."""

from xml.etree import ElementTree

from tollgraph.analysis.budgets.check import Check
from tollgraph.reports.document import printable
from tollgraph.reports.screens.check import limit_name, sentence

# XML 1.0 has no way to write these.
_NOT_XML = dict.fromkeys((0xFFFE, 0xFFFF, *range(0xD800, 0xE000)), "?")


def _text(text: str) -> str:
    return printable(text).translate(_NOT_XML)


def to_junit(check: Check) -> str:
    """A breach is a failure. A limit that cannot be judged is an error, since CI reads a skip as a pass."""
    cases = [("budgets", "exist", "error", str(gap)) for gap in check.gaps]
    for verdict in check.verdicts:
        outcome = {"breached": "failure", "unknown": "error", "passed": ""}[verdict.status]
        message = " ".join([sentence(verdict), *map(str, verdict.gaps)])
        cases.append((verdict.scope, limit_name(verdict), outcome, message))
    totals = {
        "tests": str(len(cases)),
        "failures": str(sum(case[2] == "failure" for case in cases)),
        "errors": str(sum(case[2] == "error" for case in cases)),
    }
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", {"name": "tollgraph check", **totals, "skipped": "0"})
    for scope, name, outcome, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=_text(scope), name=name)
        attributes = {"message": _text(message)} if outcome else {}
        ElementTree.SubElement(case, outcome or "system-out", attributes).text = _text(message)
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'
