"""Expressions of bounded outputs, rewritten on the latent values, which do not go flat on a bound."""

from dataclasses import replace

import numpy as np

from polyfid.models.predictors.bounded import Link
from polyfid.optimization.syntax import Node


def on_latent(node: Node, link: Link) -> Node:
    """An output against a limit becomes its latent value against the limit's. Elsewhere it goes through the link."""
    if node.kind in ("output", "curve"):
        own = link[np.atleast_1d(node.value)]
        return node if np.isinf(own.bounds).all() else replace(node, kind="link", value=own, parts=(node,))
    if node.kind in ("<", "<=", ">", ">="):
        for order, splits_above in ((1, node.kind in ("<=", ">")), (-1, node.kind in (">=", "<"))):
            output, limit = node.parts[::order]
            if output.kind == "output" and limit.kind == "number":
                own = link[np.array([output.value])]
                low, high = own.bounds[:, 0]
                # Otherwise the bound alone settles the comparison.
                if low <= limit.value < high if splits_above else low < limit.value <= high:
                    moved = replace(limit, value=float(own.inverse(np.array([limit.value]))[0]))
                    return replace(node, parts=(output, moved)[::order])
    return replace(node, parts=tuple(on_latent(part, link) for part in node.parts))
