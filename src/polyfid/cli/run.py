"""``polyfid run``."""

import shlex
from typing import Annotated, Any

import typer

from polyfid.cli.study_options import DEFAULT_STUDY, Jobs, Local, RetryFailed, Scheduler, StudyPath, showing_progress


def run(
    path: StudyPath = DEFAULT_STUDY,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    local: Local = False,
    retry_failed: RetryFailed = False,
    no_fit: Annotated[bool, typer.Option("--no-fit", help="Make the runs, but no model.")] = False,
) -> None:
    """Make a study's runs, or resume them, and fit its model."""
    from polyfid.study.study import Study

    study = Study(path)
    with showing_progress() as progress:
        act = study.simulate if no_fit else study.run
        result: Any = act(jobs=jobs, scheduler=scheduler, local=local, retry_failed=retry_failed, progress=progress)
    print(study.status())
    if not no_fit and study.definition.file.is_estimate:
        print(f"\n{result}\n\nWrote {study.definition.estimate_path}.")
    elif not no_fit:
        model = study.definition.model_path
        report = shlex.join(["polyfid", "report", str(model), "-o", str(model.with_suffix(".html"))])
        print(f"\n{result.summary()}\n\nWrote {model}. Next: {report}")
