"""``polyfid status``."""

import json
from typing import Annotated

import typer

from polyfid.cli.study_options import DEFAULT_STUDY, StudyPath


def status(
    path: StudyPath = DEFAULT_STUDY, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Count a study's runs: done, failed and pending."""
    from polyfid.study.definition import Definition
    from polyfid.study.status import read_status

    counts = read_status(Definition(path))
    print(json.dumps(counts.to_dict(), indent=2) if as_json else counts)
