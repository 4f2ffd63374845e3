"""What every model does when the runs are too few to check it."""

_LEAST_VARIANCES = {1: 1.0, 2: 1.0, 3: 0.15}


def least_variance(runs: int) -> float:
    """The least share of the output's variance that a model of so few runs must admit as error."""
    return _LEAST_VARIANCES.get(runs, 0.0)


def too_few_note(runs: int) -> str:
    return (
        f"Only {runs} run{'s' if runs > 1 else ''} at the top level: too few to check the model, so the band is wide. "
        "Add runs before you rely on it."
    )
