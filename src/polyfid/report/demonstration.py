"""The whole job on the cantilever: runs on two meshes, a fit, a check on new runs, and a report."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats

from polyfid import models, problems
from polyfid.analysis.validation import Validation, validate
from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs
from polyfid.report.making import Report, make_report

_COARSE_RUNS, _FINE_RUNS, _CHECKING_RUNS = 120, 16, 8
_LIMIT = 0.06


def demonstrate(announce: Callable[[str], None]) -> tuple[Report, Validation]:
    levels = {level.name: level for level in problems.cantilever().levels}
    coarse, fine = levels["mesh6"], levels["mesh24"]
    inputs = Inputs({f"E{brick}": stats.loguniform(400, 3000) for brick in range(1, 8)})
    announce("A cantilever of seven bricks sags under its own weight. Their moduli E1 to E7 are uncertain.")

    def deflection(level: Callable[[Array], Array], moduli: Array) -> pd.Series:
        return pd.Series(level(np.log(moduli) - 7), name="deflection")

    assert coarse.cost and fine.cost
    ratio = fine.cost / coarse.cost
    announce(
        f"Making {_COARSE_RUNS} runs on a coarse mesh, and {_FINE_RUNS} on a fine one, {ratio:.0f} times as costly ..."
    )
    X = inputs.sample(_COARSE_RUNS)
    cheap, expensive = deflection(coarse, X), deflection(fine, X[:_FINE_RUNS])

    announce("Fitting ...")
    model = models.AutoSurrogate(inputs, low=[(X, cheap)]).fit(X[:_FINE_RUNS], expensive)

    announce(f"Checking on {_CHECKING_RUNS} new runs of the fine mesh, and writing the report ...")
    new = inputs.sample(_CHECKING_RUNS, seed=1)
    report = make_report(model, limit=_LIMIT, effort=2, title="A cantilever of seven bricks")
    return report, validate(model, new, deflection(fine, new))
