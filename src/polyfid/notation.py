"""How people name a derivative, as in ``dCD/dalpha``, or the noise of an output, as in ``CD_std``."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from polyfid.errors import PolyfidError

_WORDS = ("grad", "gradient", "deriv", "derivative", "sens", "sensitivity", "jac", "partial")
# What stands before the output's name, and what between that and the input's.
_DERIVATIVES = (
    *(("d", between) for between in ("d", "byd", "overd", "wrt")),
    *((word + of, between) for word in _WORDS for of in ("", "of") for between in ("", "wrt")),
    *(("", between) for between in (*_WORDS, "wrt")),
    ("partial", "partial"),
)
_MAY_BE_DERIVATIVE = re.compile(rf"^\W*[d∂].+[d∂]|wrt|{'|'.join(_WORDS)}", re.IGNORECASE)
_DEVIATIONS = ("std", "stddev", "stdev", "sd", "stderr", "se", "sem", "noise", "noisestd", "uncertainty", "unc")
_VAGUE = ("sigma", "σ", "err", "error")
_VARIANCES = ("var", "variance")
_NOISE = (*_DEVIATIONS, *_VAGUE, *_VARIANCES)
_MAY_BE_NOISE = re.compile(r"^\W*(?:{0})|(?:{0})\s*(?:$|[\[(])".format("|".join(_NOISE)), re.IGNORECASE)
_UNIT = re.compile(r"\s*\[(?![-+\s]*[.\d]+(?:e[-+]?\d+)?\])[^\[\]]*\]|\s+\([^()]*\)$|\((?:1?/|per )[^()]*\)$")


def derivative_name(output: str, input_: str) -> str:
    return f"d{output}/d{input_}"


def noise_name(output: str) -> str:
    return f"{output}_std"


def _letters(name: str) -> str:
    """Without the punctuation in which spellings differ. That within a number stays."""
    text = unicodedata.normalize("NFKC", name).replace("∂", "d")
    return "".join(re.findall(r"[^\W_]|(?<=\d)\.(?=\d)|(?<=\[)-(?=[.\d])", text))


def _spellings(name: str) -> list[str]:
    """With and without its unit."""
    return list(dict.fromkeys([_letters(name), _letters(_UNIT.sub("", name))]))


class _Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._known: dict[str, dict[str, str]] = {}
        for name in names:
            for spelling in filter(None, _spellings(name)):
                self._known.setdefault(spelling.lower(), {})[name] = spelling

    def __call__(self, spelling: str) -> list[str]:
        """Case counts only where it tells two names apart."""
        found = self._known.get(spelling.lower(), {})
        return [name for name, own in found.items() if own == spelling] or list(found)


def find_derivatives(
    columns: Iterable[str], outputs: Sequence[str], inputs: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """The output and the input of each column that names the derivative of one by the other."""
    columns = list(filter(_MAY_BE_DERIVATIVE.search, columns))
    if not columns:
        return {}
    output_called, input_called, found = _Names(outputs), _Names(inputs), {}
    for column in columns:
        readings = {
            (output, input_)
            for above, below in _splits(column)
            for input_ in input_called(below)
            for output in output_called(above)
            if len({column, output, input_}) == 3
        }
        literal = {pair for pair in readings if all(name in column for name in pair)}
        if len(readings := literal or readings) > 1:
            choices = " or ".join(f'of "{output}" by "{input_}"' for output, input_ in sorted(readings))
            raise PolyfidError(f'"{column}" could be the derivative {choices}. Give them names that differ more.')
        if readings:
            found[column] = readings.pop()
    return found


def _splits(column: str) -> Iterator[tuple[str, str]]:
    for spelling in _spellings(column):
        lower = spelling.lower()
        for before, between in _DERIVATIVES:
            for cut in range(len(before) + 1, len(lower)) if lower.startswith(before) else ():
                if lower.startswith(between, cut):
                    yield spelling[len(before) : cut], spelling[cut + len(between) :]


def find_noises(columns: Sequence[str], outputs: Sequence[str]) -> dict[str, tuple[str, bool]]:
    """The output of each column that names its noise, and whether that is a variance.

    ``sigma_y`` may as well be a yield stress, so a word like that counts only after its output among ``columns``.
    """
    suspects = list(filter(_MAY_BE_NOISE.search, columns))
    if not suspects:
        return {}
    output_called, places, found = _Names(outputs), {name: place for place, name in enumerate(columns)}, {}
    for column in suspects:
        for spelling in _spellings(column):
            for word in _NOISE:
                rests = [spelling[: -len(word)]] * spelling.lower().endswith(word)
                rests += [spelling[len(word) :]] * spelling.lower().startswith(word)
                # Short words turn up inside others, as "se" does in "dose".
                apart = len(word) > 3 or re.search(rf"(?i:(?<![^\W_]){word}(?![^\W_]))|{word.title()}|σ", column)
                for output in (output for rest in rests if apart for output in output_called(rest)):
                    if word in _DEVIATIONS or places.get(output, -1) < places[column]:
                        found[column] = output, word in _VARIANCES
    return found
