"""The report as one HTML page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from polyfid import __version__
from polyfid.report.contents import Contents
from polyfid.report.evidence import input_section, sections_of
from polyfid.report.explorer import explorer_for
from polyfid.report.spending_section import spending_sections
from polyfid.report.verdict import grade_of, verdict_on


def render(report: Contents) -> str:
    environment = Environment(
        loader=PackageLoader("polyfid.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    verdicts = [(answers.name, grade_of(answers), verdict_on(answers, report.blind_spot)) for answers in report.answers]
    return environment.get_template("page.html").render(
        report=report,
        verdicts=verdicts,
        sections=[*sections_of(report), *spending_sections(report), input_section(report)],
        explorer=explorer_for(report),
        version=__version__,
    )
