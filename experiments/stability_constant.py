"""K against the size of total-degree spaces, for uniform inputs."""

import numpy as np
from plotting import figure

import polyfid as pf

with figure("stability_constant") as (axis,):
    for d, highest in [(2, 60), (4, 14), (8, 6)]:
        inputs = pf.problems.reciprocal([0] * d).inputs
        spaces = [pf.total_degree(d, w) for w in range(highest + 1)]
        sizes, K = [len(space) for space in spaces], [pf.stability_constant(inputs, space) for space in spaces]
        axis.loglog(sizes, K, "o-", label=f"N = {d}")
        print(f"N = {d}: {sizes[-1]} terms, K = {K[-1]:.0f}, which is {K[-1] / sizes[-1] ** 2:.3f} of the square")
    ends = np.array([1, 3000])
    axis.loglog(ends, ends**2, "k--", label="(#Λ)²")
    axis.loglog(ends, ends, "k:", label="#Λ")
    axis.set(xlabel="terms #Λ", ylabel="K(Λ)")
    axis.legend()
