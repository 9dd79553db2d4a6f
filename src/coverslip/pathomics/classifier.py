"""A support-vector machine that types a nucleus from seven features."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy

from coverslip.errors import InputError

SEVEN_FEATURES = ("area", "eccentricity", "axis_ratio", "median_red", "red_entropy", "min_grey", "max_grey")
BUILT_IN = Path(__file__).with_name("cell_classifier.json")

_CENTRES = 96
_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class CellClassifier:
    """One type against the rest, with a Gaussian kernel on a reduced set of centres, which keeps it small and quick."""

    mean: np.ndarray
    scale: np.ndarray
    """Of each feature; it includes the kernel's width."""
    centres: np.ndarray
    weights: np.ndarray
    """Centres × types."""
    intercepts: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Indices into `CELL_TYPES` for rows of `SEVEN_FEATURES`; -1 where a feature is undefined."""
        types = np.full(len(features), -1, np.int8)
        defined = np.flatnonzero(np.isfinite(features).all(axis=1))
        for start in range(0, len(defined), _BLOCK):
            rows = defined[start : start + _BLOCK]
            similarity = _kernel((_unskewed(features[rows]) - self.mean) / self.scale, self.centres)
            types[rows] = (np.einsum("nc,ct->nt", similarity, self.weights) + self.intercepts).argmax(axis=1)
        return types

    def save(self, path: Path) -> None:
        """As JSON, one array to a line."""
        lines = (f'"{name}": {json.dumps(values.round(6).tolist())}' for name, values in asdict(self).items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "CellClassifier":
        """The inverse of `save`."""
        return cls(**{name: np.array(values) for name, values in json.loads(path.read_bytes()).items()})


@cache
def built_in_classifier() -> CellClassifier:
    """Fitted on BRCA-M2C's training split by `benchmarks/pathomics_classifier.py`."""
    return CellClassifier.load(BUILT_IN)


def fit_classifier(features: np.ndarray, types: np.ndarray, *, gamma: float = 0.1, cost: float = 1.0) -> CellClassifier:
    """Fit on rows of `SEVEN_FEATURES` that hold all three types, each of which is given the same weight."""
    from sklearn.cluster import KMeans
    from sklearn.kernel_approximation import Nystroem
    from sklearn.svm import LinearSVC

    usable = np.isfinite(features).all(axis=1) & (types >= 0)
    if len(np.unique(types[usable])) < 3 or usable.sum() < _CENTRES:
        raise InputError(f"The cell classifier needs {_CENTRES} typed nuclei, of all three types. Annotate more.")
    values = _unskewed(features[usable])
    mean, scale = values.mean(axis=0), np.maximum(values.std(axis=0), 1e-6) / np.sqrt(gamma)
    values = (values - mean) / scale
    centres = KMeans(_CENTRES, n_init=1, random_state=0).fit(values).cluster_centers_
    mapping = Nystroem(gamma=1.0, n_components=_CENTRES, random_state=0).fit(centres)
    mapped = mapping.transform(_within(values, centres))
    machine = LinearSVC(C=cost, class_weight="balanced", dual=False).fit(mapped, types[usable])
    weights = mapping.normalization_.T @ machine.coef_.T
    return CellClassifier(mean, scale, mapping.components_, weights, machine.intercept_)


def _unskewed(features: np.ndarray) -> np.ndarray:
    values = features.astype(np.float64)
    skewed = [SEVEN_FEATURES.index(name) for name in ("area", "axis_ratio")]
    values[:, skewed] = np.log(values[:, skewed])
    return values


def _kernel(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.exp(-scipy.spatial.distance.cdist(_within(values, centres), centres, "sqeuclidean"))


def _within(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Far from every centre the kernel knows nothing, so an extreme nucleus counts as the most extreme one it knows."""
    return values.clip(centres.min(axis=0), centres.max(axis=0))
