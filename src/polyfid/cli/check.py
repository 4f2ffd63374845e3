"""``polyfid check``."""

from typing import Annotated

import typer

from polyfid.cli.study_options import DEFAULT_STUDY, Jobs, Local, RetryFailed, Scheduler, StudyPath, showing_progress
from polyfid.errors import PolyfidError


def check(
    path: StudyPath = DEFAULT_STUDY,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    local: Local = False,
    retry_failed: RetryFailed = False,
    job_script: Annotated[bool, typer.Option("--job-script", help="Only print the cluster's batch script.")] = False,
) -> None:
    """Make one trial run at each level of a study, and show what was read."""
    from polyfid.study.study import Study

    study = Study(path)
    if job_script:
        print(study.job_script())
        return
    with showing_progress() as progress:
        result = study.check(jobs=jobs, scheduler=scheduler, local=local, retry_failed=retry_failed, progress=progress)
    print(result, flush=True)
    if failed := [f"{trial.level} ({trial.record.reason})" for trial in result.trials if not trial.record.done]:
        raise PolyfidError(f"The trial run failed at level {'; '.join(failed)}.")
