"""What the design of the runs cannot reveal, whatever the model, and which few runs would settle it."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from polyfid.arrays import Array
from polyfid.inputs.inputs import unit_sample
from polyfid.inputs.marginals import Discrete
from polyfid.models.outcome import Fit
from polyfid.models.selection.folds import folds, is_continuous, value_codes

_CHANCE = 0.02  # that random runs leave such a gap
_MOST_NAMED = 6
_MOST_COMPARED = 500

Spot = tuple[str, list[str]]
"""What cannot be seen, and where to add runs."""


def blind_spot(fit: Fit) -> str | None:
    """One sentence on the gravest few, or None."""
    if len(fit.runs) < 2:
        return None
    design = _Design(fit)
    kinds = (design.unvaried, design.tied, design.one_at_a_time, design.few_values, design.uncovered, design.few_runs)
    spots = list(islice((spot for kind in kinds for spot in kind()), 3))
    if not spots:
        return None
    places = dict.fromkeys(place for _, places in spots for place in places)
    runs = "expensive runs" if fit.cheap else "runs"
    return f"The {runs} cannot show {', or '.join(what for what, _ in spots)}: add {runs} {_listed(list(places))}."


def _listed(words: Sequence[str]) -> str:
    words = [*words[:_MOST_NAMED], f"{len(words) - _MOST_NAMED:,} more"] if len(words) > _MOST_NAMED else words
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


class _Design:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.inputs, self.X = fit, fit.inputs, fit.runs.X
        self.low, self.high, self.codes = self.X.min(axis=0), self.X.max(axis=0), value_codes(self.X)
        self.sizes = 1 + self.codes.max(axis=0) * fit.runs.varying
        self.moving = np.flatnonzero(is_continuous(fit.inputs) & (self.sizes > 1))
        self.split = folds(fit.runs, len(self.X), inputs=fit.inputs)
        self.usual = fit.inputs.from_scores(np.outer([-1.3, 1.3], np.ones(len(fit.inputs))))

    def _names(self, columns: Sequence[int] | Array) -> str:
        return _listed([f'"{self.inputs.names[j]}"' for j in columns])

    def _at(self, columns: Sequence[int] | Array, values: Sequence[float] | Array) -> str:
        words = []
        for j, value in zip(columns[:_MOST_NAMED], values, strict=False):
            labels, span = self.inputs.marginals[j].labels, np.ptp(self.usual[:, j])
            digits = 3 + int(np.log10(max(abs(value) / span, 1))) if span else 3
            text = labels[int(value)] if labels else f"{float(f'{value:.{digits}g}'):.12g}"
            words.append(f"{self.inputs.names[j]} = {text}")
        return f"at ({', '.join(words)}{', ...' * (len(columns) > _MOST_NAMED)})"

    def unvaried(self) -> Iterator[Spot]:
        ranged = np.ptp(self.usual, axis=0) > 0
        if len(still := np.flatnonzero((self.sizes == 1) & (ranged | self.inputs.assumed))):
            others = self.usual[np.abs(self.usual - self.low).argmax(axis=0), range(len(ranged))]
            places = [self._at(still[ranged[still]], others[still[ranged[still]]])] if ranged[still].any() else []
            places += [
                f'with "{self.inputs.names[j]}" other than {self.low[j]:.6g}'
                for j in still[~ranged[still]][:3]
                if self.inputs.numeric[j]
            ]
            if places:
                yield f"the effect of {self._names(still)}, which never varied", places
        for j, marginal in enumerate(self.inputs.marginals):
            if isinstance(marginal, Discrete) and self.sizes[j] > 1:
                missed = marginal.values[~np.isin(marginal.values, self.X[:, j]) & (marginal.probabilities > 0.15)]
                if len(missed):
                    yield f"the values of {self._names([j])} that were never run", [self._at([j], [v]) for v in missed]

    def tied(self) -> Iterator[Spot]:
        columns = self.moving[:_MOST_COMPARED]
        if len(columns) < 2:
            return
        found = np.triu(np.corrcoef(self.codes[:, columns].T), 1)
        if self.inputs.correlation is not None:
            found[self.inputs.correlation[np.ix_(columns, columns)] * np.sign(found) > 0.8] = 0
        pair = np.unravel_index(np.abs(found).argmax(), found.shape)
        tie, (i, j), points = found[pair], columns[list(pair)], self.fit.runs.repeats.max() + 1
        # Ranks can agree exactly by chance.
        chance = max(1 - tie**2, 1 / points) ** (points / 2 - 1) * len(columns) ** 2 / 2
        if abs(tie) > 0.95 and chance < _CHANCE / 10:
            across = self.usual[:: -1 if tie > 0 else 1, j]
            places = [self._at([i, j], ends) for ends in zip(self.usual[:, i], across, strict=True)]
            yield f"the separate effects of {self._names([i, j])}, which moved together", places

    def one_at_a_time(self) -> Iterator[Spot]:
        base = [np.bincount(self.codes[:, j]).argmax() for j in self.moving]
        if 1 < len(base) < len(self.X) and (self.codes[:, self.moving] != base).sum(axis=1).max() == 1:
            ends = np.array([self.low, self.high])[:, self.moving]
            at_base = self.X[(self.codes[:, self.moving] == base).argmax(axis=0), self.moving]
            places = [self._at(self.moving, end) for end in np.where(ends == at_base, ends[::-1], ends)]
            yield f"how {self._names(self.moving)} act together, as they were changed one at a time", places

    def few_values(self) -> Iterator[Spot]:
        middles = {}
        for j in self.moving[(self.sizes[self.moving] <= 3) & (2 * self.sizes[self.moving] <= len(self.X))]:
            values = np.bincount(self.codes[:, j], self.X[:, j]) / np.bincount(self.codes[:, j])
            is_count = self.inputs.assumed and (np.diff(values) == 1).all() and self.split.along is None
            if not is_count:
                by_ratio = values[-1] >= 30 * values[0] > 0
                middles[j] = np.sqrt(values[1:] * values[:-1]) if by_ratio else (values[1:] + values[:-1]) / 2
        if columns := sorted(middles, key=lambda j: self.sizes[j]):
            counts = " or ".join(("two", "three")[size - 2] for size in np.unique(self.sizes[columns]))
            places = [self._at(columns, [middles[j][end] for j in columns]) for end in (0, -1)]
            yield f"what happens between the {counts} values of {self._names(columns)}", places

    def uncovered(self) -> Iterator[Spot]:
        ends = np.array([self.low, self.high])
        if not self.inputs.assumed:
            yield from self._beyond(
                ndtr(self.inputs.to_scores(ends)), self.usual, "the rest of the declared range of {}"
            )
        for level in filter(None, self.fit.cheap):
            shares = np.array([(self.low > level.X).mean(axis=0), (self.high >= level.X).mean(axis=0)])
            shares[:, ~level.varying] = [[0], [1]]
            what = "whether the cheap runs hold where they alone were made, further out in {}"
            if spots := list(self._beyond(shares, np.quantile(level.X, [0.1, 0.9], axis=0), what, len(level))):
                yield spots[0]
                return

    def _beyond(self, shares: Array, usual: Array, what: str, most: float = np.inf) -> Iterator[Spot]:
        """``shares`` say how much of each input's distribution lies below the runs' least and greatest values."""
        covered, count = np.diff(shares, axis=0)[0], np.minimum(self.sizes, most)
        at_one_end = 2 * np.minimum(shares[1], 1 - shares[0]) ** count
        chance = np.minimum(count * covered ** (count - 1), at_one_end) * len(self.moving)
        if len(columns := self.moving[((covered < 0.7) & (chance < _CHANCE))[self.moving]]):
            wider = (shares[0] < 1 - shares[1]).astype(int)[columns]
            yield what.format(self._names(columns)), [self._at(columns, usual[wider, columns])]

    def few_runs(self) -> Iterator[Spot]:
        count, rows, columns = self.split.count, len(self.X), self.moving
        if len(columns) and self.split.along is None and count <= min(rows / 2, 3 * len(columns) + 3):
            tried = self.inputs.from_unit(0.05 + 0.9 * unit_sample(64, len(self.inputs), method="lhs", seed=0))[
                :, columns
            ]
            scale, known = (
                np.ptp(tried, axis=0),
                self.X[np.unique(self.fit.runs.repeats, return_index=True)[1]][:, columns],
            )
            farthest = tried[cdist(tried / scale, known / scale).min(axis=1).argmax()]
            what = f"much of the inputs' space, as their {rows:,} rows come from only {count} distinct runs or clusters"
            yield what, [f"far from those, as {self._at(columns, farthest)}"]
