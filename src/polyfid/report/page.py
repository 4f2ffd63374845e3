"""The report as one HTML page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from polyfid import __version__
from polyfid.report.calibration_sections import calibration_sections
from polyfid.report.contents import Contents
from polyfid.report.evidence import input_section, sections_of
from polyfid.report.explorer import explorer_for
from polyfid.report.question_sections import question_sections
from polyfid.report.spending_section import spending_sections
from polyfid.report.verdict import grade_of


def render(report: Contents) -> str:
    environment = Environment(
        loader=PackageLoader("polyfid.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    verdicts = [(report.label(answers.name), grade_of(answers), report.verdict(answers)) for answers in report.answers]
    return environment.get_template("page.html").render(
        report=report,
        verdicts=verdicts,
        leading=[*question_sections(report), *(calibration_sections(report.posterior) if report.posterior else ())],
        sections=[*sections_of(report), *spending_sections(report), input_section(report)],
        explorer=explorer_for(report),
        version=__version__,
    )
