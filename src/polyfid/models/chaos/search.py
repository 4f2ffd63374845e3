"""The default polynomial model, which finds its own terms."""

import numpy as np

from polyfid.models.chaos.given_set import fit_given_set
from polyfid.models.outcome import Outcome
from polyfid.models.runs import Task
from polyfid.polynomials.standard_sets import total_degree


def fit_found_terms(task: Task) -> Outcome:
    """The total degree of least leave-one-out error."""
    outcomes = [fit_given_set(task, total_degree(len(task.inputs), 0))]
    for degree in range(1, 15):
        index_set = total_degree(len(task.inputs), degree)
        if 1.3 * len(index_set) > min(len(task.runs), 2000):
            break
        outcomes.append(fit_given_set(task, index_set))
    return min(outcomes, key=lambda outcome: np.mean(outcome.held_out.value**2))
