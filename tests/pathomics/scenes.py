"""Nuclei, tiles and slides with known contents."""

import numpy as np
from PIL import Image
from scipy import ndimage

from coverslip.nuclei import Nuclei, paint_labels
from coverslip.pathomics import FAMILIES, Tile, describe_tile, feature_names
from coverslip.pathomics.polygons import Polygons
from coverslip.pathomics.tile import MPP
from coverslip.slides import open_slide


def ellipse(x, y, a, b=None, degrees=0, vertices=32):
    """Turned anticlockwise as seen, with y pointing down."""
    t = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    z = (a * np.cos(t) + 1j * (b or a) * np.sin(t)) * np.exp(-1j * np.radians(degrees))
    return np.column_stack([x + z.real, y + z.imag])


def random_rings(rng, count, side):
    """Lumpy ellipses, half of them in clumps, in either direction."""
    clumps = rng.uniform(0, side, (count // 12 + 1, 2))
    centres = rng.uniform(0, side, (count, 2))
    centres[::2] = (rng.choice(clumps, count) + rng.normal(0, 6, (count, 2)))[::2] % side
    rings = []
    for centre in centres:
        a = rng.choice([2.5, 3.2, 4.5]) * rng.uniform(0.95, 1.05)
        ring = ellipse(0, 0, a, a * rng.uniform(0.6, 0.9), rng.uniform(0, 180), rng.integers(12, 40))
        rings.append(centre + (ring * rng.uniform(0.88, 1.12, (len(ring), 1)))[:: rng.choice([-1, 1])])
    return rings


def nuclei_of(rings, mpp=1.0, types=None):
    """From rings in µm."""
    vertices = np.concatenate([np.empty((0, 2)), *rings]) / mpp
    centres = np.array([np.mean(ring, axis=0) for ring in rings]).reshape(-1, 2) / mpp
    types = np.arange(len(rings)) % 3 if types is None else np.broadcast_to(types, len(rings))
    offsets = np.cumsum([0, *map(len, rings)])
    return Nuclei(vertices.astype(np.float32), offsets, centres.astype(np.float32), types.astype(np.int8))


def painted(rings, side):
    return paint_labels(nuclei_of(rings), origin=(0, 0), scale=MPP, shape=(round(side / MPP),) * 2)


def shaded(labels, rng, smoothing=1.0):
    """Dark nuclei of several shades and roughnesses on a mottled ground."""
    count = labels.max() + 1
    shades, roughness = np.r_[190, rng.choice([70, 85, 130], count)], np.r_[20, rng.uniform(5, 40, count)]
    noise = ndimage.gaussian_filter(rng.normal(size=labels.shape), smoothing)
    picture = ndimage.gaussian_filter(shades[labels] + roughness[labels] * noise / noise.std(), smoothing / 2)
    return picture.clip(0, 255).astype(np.uint8)


def tile_of(rings, side=64, *, own=None, **changes):
    """The first `own` rings belong to the tile, and the rest are its neighbours'."""
    rng, labels, rings = np.random.default_rng(0), painted(rings, side), rings[:own]
    nuclei = nuclei_of(rings)
    values = {
        "outlines": Polygons(np.concatenate([np.empty((0, 2)), *rings]), nuclei.offsets),
        "centres": nuclei.centres.astype(float),
        "types": nuclei.types,
        "labels": labels,
        "grey": shaded(labels, rng),
        "red": shaded(labels, rng),
        "corner": (0.0, 0.0),
        "side": side,
        "tissue_mm2": side**2 / 1e6,
    }
    return Tile(**values | changes)


def described(tile, families=FAMILIES):
    return dict(zip(feature_names(families), describe_tile(tile, families), strict=True))


def stained(rings, side):
    """An RGB picture at 0.25 µm/px with no detail that a 20× scan would lose."""
    grey = shaded(painted(rings, side), np.random.default_rng(1), smoothing=3.0)
    return (255 * (grey[..., None] / 255) ** (1.0, 1.6, 0.7)).astype(np.uint8)


def slide_of(rgb, path, mpp=MPP):
    """A scan at `mpp` of a picture at 0.25 µm/px."""
    size = [round(length * MPP / mpp) for length in rgb.shape[1::-1]]
    Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS).save(path, compress_level=1)
    return open_slide(path, mpp=mpp)
