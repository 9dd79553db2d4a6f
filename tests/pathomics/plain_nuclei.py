"""Slow, literal versions of the per-nucleus measures. Each returns a dict by name."""

import cv2
import numpy as np
import shapely
from pathomics.scenes import ellipse
from scipy import ndimage, stats
from skimage.morphology import disk

S6 = ("mean", "median", "sd", "range", "kurtosis", "skewness")
S8 = (*S6, "min", "max")


def statistics(values, names, fewest=1):
    x = np.array([value for value in values if np.isfinite(value)], float)
    if len(x) < fewest:
        return dict.fromkeys(names, np.nan)
    mean, varies = x.mean(), np.ptp(x) > 1e-10 * abs(x.mean())
    sd = np.nan if len(x) < 2 else x.std(ddof=1) * varies
    rules = {
        "mean": lambda: mean,
        "median": lambda: np.median(x),
        "sd": lambda: sd,
        "range": lambda: np.ptp(x),
        "kurtosis": lambda: np.mean((x - mean) ** 4) / x.var() ** 2 if varies else np.nan,
        "skewness": lambda: np.mean((x - mean) ** 3) / x.var() ** 1.5 if varies else np.nan,
        "min": x.min,
        "max": x.max,
        "min_over_max": lambda: x.min() / x.max(),
        "disorder": lambda: sd / (sd + mean),
    }
    return {name: rules[name]() for name in names}


def prefixed(prefix, values):
    return {f"{prefix}.{name}": value for name, value in values.items()}


def summary(rows, names, fewest=1):
    """The statistics of each key over a list of dicts."""
    return {
        f"{key}.{name}": value
        for key in rows[0]
        for name, value in statistics([row[key] for row in rows], names, fewest).items()
    }


def opencv_moments(ring):
    """OpenCV takes float32 at most, so it is given whole numbers."""
    return cv2.moments(np.rint((ring - ring.mean(axis=0)) * 1e7).astype(np.int32))


def attributes(ring, mask, red):
    polygon, m = shapely.Polygon(ring), opencv_moments(ring)
    variances, axes = np.linalg.eigh(np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]]) / m["m00"] / 1e14)
    minor, major = 4 * np.sqrt(variances)
    degrees = np.degrees(np.arctan(-axes[1, 1] / axes[0, 1]))
    fitted = shapely.Polygon(ellipse(*polygon.centroid.coords[0], major / 2, minor / 2, degrees, vertices=8000))
    diameter = np.sqrt(4 * polygon.area / np.pi)
    values = {
        "area": polygon.area,
        "major_axis": major,
        "minor_axis": minor,
        "eccentricity": np.sqrt(1 - (minor / major) ** 2),
        "orientation": degrees,
        "diameter": diameter,
        "solidity": polygon.area / polygon.convex_hull.area,
        "perimeter": polygon.length,
        "circularity": 4 * np.pi * polygon.area / polygon.length**2,
        "elliptical_deviation": 1 - 2 * polygon.intersection(fitted).area / (polygon.area + fitted.area),
    }
    disc = disk(round(diameter / 0.25 / 8))
    inner, outer = mask & ~ndimage.binary_erosion(mask, disc), ndimage.binary_dilation(mask, disc) & ~mask
    for name, region in {"intensity": mask, "inner_intensity": inner, "outer_intensity": outer}.items():
        pixels = red[region].astype(float)
        values |= {name: pixels.mean(), f"{name}_sd": pixels.std(ddof=1)}
        values[f"{name}_range"] = np.ptp(np.percentile(pixels, [2.5, 97.5]))
    return values | {"saliency": values["inner_intensity"] - values["outer_intensity"]}


def contour_measures(ring):
    polygon = shapely.Polygon(ring)
    centred = (ring if polygon.exterior.is_ccw else ring[::-1]) - polygon.centroid.coords[0]
    line = shapely.LinearRing(np.roll(centred, -np.hypot(*centred.T).argmax(), axis=0))
    z = shapely.get_coordinates(line.interpolate(np.arange(128) / 128, normalized=True)) @ [1, 1j]
    radii, steps = abs(z), np.arange(1, 65)
    lengths = [abs(np.diff(np.r_[z[::step], z[0]])).sum() for step in steps]
    values = {
        "area_ratio": polygon.area / (np.pi * radii.max() ** 2),
        "radius_ratio": radii.mean() / radii.max(),
        "radius_sd": (radii / radii.max()).std(ddof=1),
        "radius_variance": (radii / radii.max()).var(ddof=1),
        "length_ratio": lengths[4] / lengths[0],
        "compactness": polygon.length**2 / polygon.area,
        "smoothness": abs(radii - (np.roll(radii, 1) + np.roll(radii, -1)) / 2).sum(),
        "contour_fractal": np.polyfit(np.log(1 / steps), np.log(lengths), 1)[0],
    }
    values |= {f"hu_{k}": value for k, value in enumerate(cv2.HuMoments(opencv_moments(ring)).ravel(), 1)}
    size = {k: abs(z @ np.exp(-2j * np.pi * k * np.arange(128) / 128)) for k in range(-5, 7)}
    return values | {f"fourier_{k}".replace("-", "minus_"): size[k] / size[1] for k in size if k not in (0, 1)}


def haralick(counts):
    p = counts / counts.sum()
    i, j = np.indices(p.shape)
    difference, middle = abs(i - j), (i + j) / 2
    entropy, marginal = stats.entropy(p.ravel()), stats.entropy(p.sum(axis=0))
    information = max(round(2 * marginal - entropy, 12), 0)

    def mean(values):
        return (p * values).sum()

    return {
        "contrast": mean(difference**2),
        "homogeneity": mean(1 / (1 + difference**2)),
        "difference_mean": mean(difference),
        "difference_variance": mean((difference - mean(difference)) ** 2),
        "difference_entropy": stats.entropy(np.bincount(difference.ravel(), p.ravel())),
        "level_mean": mean(middle),
        "level_variance": mean((middle - mean(middle)) ** 2),
        "level_entropy": stats.entropy(np.bincount((i + j).ravel(), p.ravel())),
        "entropy": entropy,
        "energy": mean(p),
        "correlation": round(mean((i - mean(i)) * (j - mean(j))) / mean((i - mean(i)) ** 2), 13),
        "information_1": -information / marginal,
        "information_2": np.sqrt(1 - np.exp(-2 * information)),
    }


def levels(mask, grey):
    low, span = int(grey[mask].min()), int(np.ptp(grey[mask]))
    return np.floor(7 * (grey.astype(int) - low) / max(span, 1) + 0.5).astype(int)


def texture(mask, grey):
    counts, level, pairs = np.zeros((8, 8)), levels(mask, grey), mask[:, :-1] & mask[:, 1:]
    np.add.at(counts, (level[:, :-1][pairs], level[:, 1:][pairs]), 1)
    return haralick(counts + counts.T)


def around(mask, margin=12):
    """A window that holds the mask and its surroundings."""
    return tuple(slice(max(axis.min() - margin, 0), axis.max() + margin + 1) for axis in np.nonzero(mask))


def ring_labels(labels):
    rings, nearest = np.zeros_like(labels), np.full(labels.shape, 10.001)
    for label in np.unique(labels[labels > 0]):
        window = around(labels == label)
        distance = ndimage.distance_transform_edt(labels[window] != label)
        rings[window][distance < nearest[window]] = label
        nearest[window] = np.minimum(nearest[window], distance)
    return rings * (labels == 0)
