"""What every plot shares: axes, colours, and names that stay text."""

from typing import TYPE_CHECKING

import numpy as np

from polyfid.arrays import Array
from polyfid.inputs.inputs import Inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY, RED = "#1f63a8", "#d9822b", "#6b7280", "#b3261e"
LEVEL_COLOURS = (ORANGE, "#2e8b6a", "#8a5cb8", GREY)
_MOST_DOTS = 400


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plain(name: object, most: int = 40) -> str:
    """A name that fits, and that Matplotlib will not read as a formula."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"
    return text.replace("$", r"\$")


def in_two_lines(name: str, width: int) -> str:
    """A long name, broken at the space or underscore nearest its middle."""
    breaks = [place + 1 for place, character in enumerate(name[:-1]) if character in " _"]
    if len(name) <= width or not breaks:
        return plain(name, width)
    cut = min(breaks, key=lambda place: abs(place - len(name) / 2))
    return f"{plain(name[:cut], width)}\n{plain(name[cut:], width)}"


def input_label(inputs: Inputs, position: int) -> str:
    name = inputs.names[position]
    return plain(name) + (f" ({plain(inputs.units[name])})" if name in inputs.units else "")


def some_rows(count: int, most: int = _MOST_DOTS) -> Array:
    """As many rows as are worth drawing."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def finish(ax: "Axes", x: str, y: str) -> "Axes":
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if labels := ax.get_legend_handles_labels()[1]:
        # Above the plot, a legend hides no data.
        spacing = {"handlelength": 1.2, "columnspacing": 1.0, "handletextpad": 0.4, "borderaxespad": 0.1}
        ax.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=min(len(labels), 3),
            frameon=False,
            fontsize="small",
            **spacing,
        )
    return ax
