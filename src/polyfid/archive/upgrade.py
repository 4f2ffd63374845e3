"""Saved models of format 1 as format 2, from data to data. Nothing is fitted again, and every answer stays."""

from typing import Any

import numpy as np
from scipy import linalg

from polyfid.arrays import Array

Fields = dict[str, Any]

_TAGS = {
    "continued": "extrapolated",
    "modal": "pod_field",
    "projected": "pod_scores",
    "tamed_polynomial": "projected_polynomial",
    "telescoped": "weighted_sum",
}
_FIELDS = {
    "coefficient_uncertainty": {"freedom": "degrees_of_freedom"},
    "continued": {"doubts": "slope_deviations"},
    "corrected": {"freedom": "degrees_of_freedom"},
    "mixture": {"shares": "weights"},
    "multiplied": {"freedom": "degrees_of_freedom"},
    "process": {"inflation": "variance_scale"},
    "stationary_kernel": {"shares": "blend"},
    "telescoped": {"shares": "weights", "doubts": "variance_weights"},
}


class ToFormat2:
    """``objects``, ``root`` and ``arrays`` are the manifest's and the file's, in the new format."""

    def __init__(self, root: Any, objects: list[Fields], arrays: list[Array]) -> None:
        self.objects: list[Fields] = []
        self.arrays = list(arrays)
        self._moved: list[Any] = []
        self._noises: dict[int, float] = {}
        """Of each process, by its new number."""
        for entry in objects:
            tag = entry["type"]
            fields = {_FIELDS.get(tag, {}).get(name, name): self._renumbered(v) for name, v in entry["fields"].items()}
            self._moved.append(self._upgraded(tag, fields))
        self.root = self._renumbered(root)

    def _renumbered(self, value: Any) -> Any:
        match value:
            case list():
                return [self._renumbered(item) for item in value]
            case {"object": number}:
                return self._moved[number]
            case {"map": items}:
                return {"map": {key: self._renumbered(item) for key, item in items.items()}}
        return value

    def _add(self, tag: str, /, **fields: Any) -> Fields:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self.arrays.append(value)
                fields[name] = {"array": len(self.arrays) - 1}
        self.objects.append({"type": tag, "fields": fields})
        return {"object": len(self.objects) - 1}

    def _fields(self, reference: Fields) -> Fields:
        return self.objects[reference["object"]]["fields"]

    def _array(self, reference: Fields) -> Array:
        return self.arrays[reference["array"]]

    def _upgraded(self, tag: str, fields: Fields) -> Any:
        match tag:
            case "process_average" | "polynomial_posterior":
                return fields  # their owners absorb them
            case "gaussian_processes":
                return self._average_of_processes(**fields)
            case "posterior_polynomial":
                return self._polynomial_process(**fields)
            case "term_kernel":
                coef = np.diag(np.sqrt(self._array(fields["variances"])))
                return self._add("span_kernel", functions=self._add("expansion", basis=fields["basis"], coef=coef))
            case "process":
                self._noises[len(self.objects)] = fields.pop("noise") * max(fields["variance_scale"], 1.0)
        return self._add(_TAGS.get(tag, tag), **fields)

    def _average_of_processes(self, members: Fields, surface: Fields, freedom: float) -> Fields:
        scale = np.array([members["scale"] ** 2])
        noise = self._array(members["shares"]) @ [self._noises[process["object"]] for process in members["processes"]]
        return self._add(
            "gaussian_process",
            surface=surface,
            processes=members["processes"],
            weights=members["shares"],
            scale=scale,
            noise=scale * noise,
            carry=members["carry"],
            degrees_of_freedom=freedom,
            orthonormal=True,
        )

    def _polynomial_process(
        self, expansion: Fields, posterior: Fields, scale: Fields, rough: Fields, freedom: float
    ) -> Fields:
        """A process with one kernel, and a constant as its trend."""
        upper, basis = self._array(posterior["upper"]), self._fields(self._fields(expansion)["basis"])
        ones = linalg.solve_triangular(upper, np.ones(len(upper)), trans=1)
        dimension = self._fields(basis["index_set"])["dimension"]
        first_term = self._add("index_set", dimension=dimension, factors=np.zeros((1, 1), dtype=np.int32))
        constant = self._add("basis", families=basis["families"], index_set=first_term)
        term = self._add("kernel_term", role="plain", variance=1.0, kernel=posterior["kernel"])
        process = self._add(
            "process",
            prior=self._add("gaussian_prior", terms=[term], trend=self._add("trend", plain=constant, scaled=None)),
            centres=posterior["centres"],
            weights=np.zeros(len(upper)),
            beta=np.zeros(1),
            upper=posterior["upper"],
            extra=np.r_[-ones, 1.0][:, None] / np.linalg.norm(ones),
            gain=0.0,
            variance_scale=1.0,
        )
        return self._add(
            "gaussian_process",
            surface=self._add("surface", plain=[expansion], scaled=[], linked=[], lower=None),
            processes=[process],
            weights=np.ones(1),
            scale=scale,
            noise=rough,
            carry=False,
            degrees_of_freedom=freedom,
            orthonormal=True,
        )
