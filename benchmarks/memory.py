"""Memory: a very large slide, a cohort many times its budget, and a bag of 400,000 tiles scored by every head."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import COVERSLIP, figure, measure
from sources import mosaic, mosaic_mm2

# isort: split
from cohorts import TARGET, make_cohort, training_of, write_study

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.learner import HEADS, PAPER_HEADS, Model
from coverslip.store.features import describe


def score_giant(kind, folder):
    samples, outcome = make_cohort(folder / "few", 6, width=1024)
    model = Model(kind, kind, "bags", {"epochs": 1} if kind in PAPER_HEADS else {})
    state = model.learner.fit(model, training_of(samples, outcome)).state
    one = np.array(["giant"])
    giant = Samples(
        one, one, one, np.empty((1, 0)), {"bags": [Bag(tuple((describe(path),) for path in folder.glob("giant*")))]}
    )
    assert np.isfinite(model.learner.predict(model, state, giant, TARGET)).all()


def main(folder):
    memory = measure(*COVERSLIP, "extract", mosaic(95), "--out", folder / "store", "--encoder", "resnet50")[1]
    figure(f"Slide to ResNet50 embeddings, {mosaic_mm2(95):.0f} mm²", f"{memory:.2f} GB")
    make_cohort(folder, 300, width=1024, tiles=(4000, 4001))
    rest = '[models]\nheads = ["hotspot", "max"]\n[training]\nepochs = 1\nmemory_gb = 0.5\n[validation]\nfolds = 2'
    seconds, memory = measure(*COVERSLIP, "run", write_study(folder, rest=rest))
    figure("A study of 4.9 GB of bags, with `memory_gb = 0.5`", f"{seconds:.0f} s, {memory:.1f} GB")
    for index, path in enumerate(sorted((folder / "bags").iterdir())[:100]):
        path.rename(folder / f"giant{index}.h5")
    peaks = (f"`{kind}` {measure(sys.executable, __file__, kind, folder)[1]:.1f}" for kind in HEADS)
    figure("Scoring a bag of 400,000 × 1,024", f"GB: {', '.join(peaks)}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        score_giant(sys.argv[1], Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
