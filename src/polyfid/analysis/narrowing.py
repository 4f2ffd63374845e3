"""Some outputs of a predictor, without the work for the others."""

import numpy as np

from polyfid.arrays import Array
from polyfid.models.predictors.base import Predictor
from polyfid.models.predictors.bounded import Bounded
from polyfid.models.predictors.columns import Columns, SideBySide
from polyfid.models.predictors.extrapolation import Extrapolated
from polyfid.models.predictors.mesh_limit import MeshLimit
from polyfid.models.predictors.pod import PodField


def narrowed(predictor: Predictor, outputs: Array, count: int) -> Predictor:
    """``outputs`` are positions among the predictor's ``count``. The result is ``Columns`` if no work can be saved."""
    if np.array_equal(outputs, np.arange(count)):
        return predictor
    if isinstance(predictor, PodField):
        return PodField(
            predictor.scores, predictor.centre[outputs], predictor.modes[:, outputs], predictor.remainder[outputs]
        )
    if isinstance(predictor, Extrapolated):
        source = narrowed(predictor.source, outputs, count)
        if not isinstance(source, Columns):
            return Extrapolated(
                source, predictor.box, predictor.slopes[:, outputs], predictor.slope_deviations[:, outputs]
            )
    if isinstance(predictor, Bounded):
        return Bounded(narrowed(predictor.source, outputs, count), predictor.link[outputs])
    if isinstance(predictor, MeshLimit):
        source, finest = (narrowed(part, outputs, count) for part in (predictor.source, predictor.finest))
        if not isinstance(source, Columns):
            return MeshLimit(source, finest, predictor.deviations[:, outputs])
    if not isinstance(predictor, SideBySide):
        return Columns(predictor, outputs)
    parts, places = [], []
    for part, columns in zip(predictor.parts, predictor.columns, strict=True):
        if len(wanted := np.flatnonzero(np.isin(outputs, columns))):
            order = np.argsort(columns)
            parts.append(narrowed(part, order[np.searchsorted(columns, outputs[wanted], sorter=order)], len(columns)))
            places.append(wanted)
    return parts[0] if len(parts) == 1 else SideBySide(tuple(parts), tuple(places))
