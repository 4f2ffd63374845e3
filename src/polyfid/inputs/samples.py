"""A user's table of samples, or a posterior, as the distribution of the inputs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from polyfid.arrays import Array
from polyfid.errors import PolyfidError
from polyfid.inputs.circular import Periodic
from polyfid.inputs.columns import as_array, as_pandas, column_names, is_frame, split_columns
from polyfid.inputs.distributions import TabulatedDistribution
from polyfid.inputs.draws import Draws, normal_scores
from polyfid.inputs.inputs import Inputs
from polyfid.inputs.marginals import Continuous, Discrete, Marginal
from polyfid.names import locate_names, name_key, nearest_hint, quoted

FEWEST_SAMPLES = 10
_MOST_LISTED_VALUES = 64
_WEIGHTS = re.compile(r"(?:polyfid|sample|importance|log)?[ _]?weights?")


class HasInputs(ABC):
    """A result that stands for a distribution, as a posterior does."""

    @property
    @abstractmethod
    def samples(self) -> Any:
        """A data frame."""

    @abstractmethod
    def as_inputs(self) -> Inputs:
        """Of the model that it came from."""


class Table(Protocol):
    """A data frame or an array, with a row for each sample."""

    @property
    def shape(self) -> tuple[int, ...]: ...


def as_inputs(given: Any) -> Any:
    """A posterior, a table of samples or a mapping as ``Inputs``, with no model to go by. Anything else stays."""
    if is_table(given):
        import pandas as pd

        table = pd.DataFrame(given) if isinstance(given, Mapping) else as_pandas(given)
        return from_table(table, Inputs.from_data(table))
    return given.as_inputs() if isinstance(given, HasInputs) else Inputs(given) if isinstance(given, Mapping) else given


def completed(given: Any, others: Inputs, outputs: Sequence[str] = ()) -> Any:
    """A posterior, a table, or distributions for some of the inputs, as ``Inputs``. The rest are as in ``others``.

    Anything else comes back as it is. A table may have columns for ``outputs`` too.
    """
    if isinstance(given, HasInputs):
        own = given.as_inputs()
        if len(own) == len(others) and None not in locate_names(others.names, own.names):
            return own
        # It comes from another model, such as that of a test rig, which shares some inputs with this one.
        return from_table(given.samples, others, own.names)
    if is_table(given):
        return from_table(given, others, outputs)
    if isinstance(given, Mapping):
        given = Inputs({name: [each] if isinstance(each, str) else each for name, each in given.items()})
    if not isinstance(given, Inputs) or len(given) >= len(others):
        return given
    positions = np.array([others.position(name) for name in given.names])
    whole = others.replacing(dict(zip(positions.tolist(), given.marginals, strict=True)))
    whole.units = others.units | {others.names[others.position(name)]: unit for name, unit in given.units.items()}
    if given.correlation is not None:
        whole.correlation = np.eye(len(whole)) if whole.correlation is None else whole.correlation
        whole.correlation[np.ix_(positions, positions)] = given.correlation
    if given.draws is not None:
        whole.draws = Draws(positions[given.draws.columns], given.draws.rows)
    return whole


def is_table(given: Any) -> bool:
    """Whether this holds samples, and not distributions."""
    if isinstance(given, Mapping):
        return bool(given) and all(isinstance(each, np.ndarray) or hasattr(each, "iloc") for each in given.values())
    return isinstance(given, np.ndarray) or is_frame(as_pandas(given))


def from_table(table: Any, others: Inputs, outputs: Sequence[str] = ()) -> Inputs:
    """``others``, with the inputs that the table has a column for drawn from its rows."""
    if isinstance(table, Mapping):
        names, columns = list(map(str, table)), list(table.values())
    else:
        table = as_pandas(table)
        table = table if is_frame(table) or table.ndim > 1 else as_array(table)[:, None]
        names, columns = column_names(table) or [], split_columns(table, "inputs")
    if not names and len(columns) != len(others):
        raise PolyfidError(
            f"inputs has {len(columns)} columns of samples, but there are {len(others)} inputs: "
            f"{quoted(others.names)}. To give only some, use a data frame with their names."
        )
    found = locate_names(others.names, names or others.names)
    missing = [name for name, place in zip(others.names, found, strict=True) if place is None]
    for name in (name for place, name in enumerate(names) if place not in found and name not in outputs):
        if _WEIGHTS.fullmatch(name_key(name)):
            raise PolyfidError(
                f'inputs: the samples must count alike, but "{name}" seems to weigh them. Draw rows by it first, as '
                "DataFrame.sample(n, weights=..., replace=True) does, and drop that column."
            )
        if missing and not name.startswith("Unnamed: "):
            raise PolyfidError(
                f'inputs: the column "{name}" is not an input.{nearest_hint(name, missing)} Rename or drop it. '
                f"The inputs are {quoted(others.names)}."
            )
    given = {j: columns[place] for j, place in enumerate(found) if place is not None}
    if not given:
        raise PolyfidError(f"inputs has no column for any input. They are {quoted(others.names)}.")
    if len(lengths := {len(column) for column in given.values()}) > 1 or min(lengths) < FEWEST_SAMPLES:
        raise PolyfidError(
            f"inputs has {' or '.join(map(str, sorted(lengths)))} samples of each input. A table needs as many of "
            f"each, and at least {FEWEST_SAMPLES}. Give more rows, or distributions."
        )
    rows = np.column_stack([others.encode_column(j, column) for j, column in given.items()])
    return with_draws(others, np.array(list(given)), rows)


def with_draws(others: Inputs, columns: Array, rows: Array, prior: Inputs | None = None) -> Inputs:
    """``others``, with the inputs at ``columns`` drawn from coded rows.

    Their marginals and correlation then describe the rows, for whoever needs a smooth stand-in.
    """
    pairs = zip(columns.tolist(), rows.T, strict=True)
    inputs = others.replacing({j: _marginal(values, others.marginals[j]) for j, values in pairs})
    varying = np.ptp(rows, axis=0) > 0
    columns, rows = columns[varying], rows[:, varying]
    if len(columns):
        inputs.draws, inputs.assumed = Draws(columns, rows, prior), False
    if len(columns) > 1:
        inputs.correlation = np.eye(len(inputs)) if inputs.correlation is None else inputs.correlation
        # A column may follow from the others, and the matrix must still have a Cholesky factor.
        own = np.corrcoef(normal_scores(rows).T) + 1e-9 * np.eye(len(columns))
        inputs.correlation[np.ix_(columns, columns)] = own / (1 + 1e-9)
    return inputs


def _marginal(values: Array, declared: Marginal) -> Marginal:
    distinct, counts = np.unique(values, return_counts=True)
    if declared.labels is not None or len(distinct) <= min(_MOST_LISTED_VALUES, len(values) // 4):
        return Discrete(distinct, counts / len(values), declared.labels)
    scores = np.linspace(-1, 1, 1025) * ndtri(1 - 0.5 / len(values))
    described = f"{len(values):,} samples with mean {values.mean():.6g} and sd {values.std():.3g}"
    table = TabulatedDistribution(scores, np.quantile(values, ndtr(scores), method="hazen"), described)
    return Periodic(table, declared.low, declared.high) if isinstance(declared, Periodic) else Continuous(table)
