"""Some outputs of a predictor, without the work for the others."""

import numpy as np

from polyfid.arrays import Array
from polyfid.models.continued import Continued
from polyfid.models.predictor import Columns, Predictor, SideBySide
from polyfid.models.reduction import Modal


def narrowed(predictor: Predictor, outputs: Array, count: int) -> Predictor:
    """``outputs`` are positions among the predictor's ``count``. The result is ``Columns`` if no work can be saved."""
    if np.array_equal(outputs, np.arange(count)):
        return predictor
    if isinstance(predictor, Modal):
        return Modal(
            predictor.scores, predictor.centre[outputs], predictor.modes[:, outputs], predictor.remainder[outputs]
        )
    if isinstance(predictor, Continued):
        source = narrowed(predictor.source, outputs, count)
        if not isinstance(source, Columns):
            return Continued(source, predictor.box, predictor.slopes[:, outputs], predictor.doubts[:, outputs])
    if not isinstance(predictor, SideBySide):
        return Columns(predictor, outputs)
    parts, places = [], []
    for part, columns in zip(predictor.parts, predictor.columns, strict=True):
        if len(wanted := np.flatnonzero(np.isin(outputs, columns))):
            order = np.argsort(columns)
            parts.append(narrowed(part, order[np.searchsorted(columns, outputs[wanted], sorter=order)], len(columns)))
            places.append(wanted)
    return parts[0] if len(parts) == 1 else SideBySide(tuple(parts), tuple(places))
