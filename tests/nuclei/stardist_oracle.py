"""Runs in an interpreter that has `stardist`: saves a model with random weights, and what the package makes of it.

python stardist_oracle.py FOLDER    reads FOLDER/given.npz, and writes FOLDER/model and FOLDER/expected.npz
"""

import sys
from pathlib import Path

import numpy as np
from stardist.geometry import dist_to_coord
from stardist.models import Config2D, StarDist2D
from stardist.nms import non_maximum_suppression_sparse

folder = Path(sys.argv[1])
given = np.load(folder / "given.npz")
model = StarDist2D(Config2D(n_rays=32, grid=(2, 2), n_channel_in=3), name="model", basedir=str(folder))
random = np.random.default_rng(0)
model.keras_model.set_weights(
    [
        random.normal(0, np.sqrt(2 / np.prod(w.shape[:3])) if w.ndim > 1 else 0.1, w.shape)
        for w in model.keras_model.get_weights()
    ]
)
model.keras_model.save_weights(str(folder / "model" / "weights_best.h5"))
(folder / "model" / "thresholds.json").write_text('{"prob": 0.692478, "nms": 0.3}')
probability, rays = model.predict(given["image"], axes="YXC")
points = given["points"][:, ::-1]
kept = non_maximum_suppression_sparse(given["rays"], given["scores"], points, nms_thresh=0.3)[3]
rings = dist_to_coord(given["rays"], points).transpose(0, 2, 1)[..., ::-1]
np.savez(folder / "expected.npz", probability=probability, rays=rays, kept=kept, rings=rings)
