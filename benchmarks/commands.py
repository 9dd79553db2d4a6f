"""Each command from a cold start and from Python, on a small and a large study; and each learner's fit."""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from measuring import COVERSLIP, figure, measure, seconds

# isort: split
from cohorts import make_cohort, training_of, write_study

import coverslip
from coverslip.evaluation.scoring import Scored
from coverslip.learners.learner import CLINICAL, NOVELTY, RECIPES, Model
from coverslip.runtime.hardware import one_blas_thread

SIZES = {"60 bags of 100 × 384": (60, 100, 384), "1,000 bags of 400 × 512": (1000, 400, 512)}
COHORT = 'features = { bags = "bags" }\ncovariates = ["age", "sex"]'


def write_cohort(folder, patients, tiles, width, seed):
    """With coordinates, so that heat maps are made, and with ids of its own."""
    found = make_cohort(folder, patients, width=width, tiles=(tiles, tiles + 1), seed=seed)
    for path in sorted(folder.glob("bags/*")):
        with h5py.File(path, "a") as file:
            file["coords"] = 256 * np.column_stack(np.divmod(np.arange(tiles), 32))
            file["coords"].attrs["patch_size"] = 256
        if seed:
            path.rename(path.with_name(f"E{path.name}"))
    if seed:
        (folder / "clinical.csv").write_text((folder / "clinical.csv").read_text().replace("\nP", "\nEP"))
    return write_study(folder, cohort=COHORT), *found


def both_ways(name, given, options=None, output=None):
    """Seconds by the command line, and by a call in this process. `output` is removed before each."""
    flags = [word for key, value in (options or {}).items() for word in (f"--{key}", value)]
    call = partial(getattr(coverslip, name), *given, **options or {})
    times = []
    for way in (partial(measure, *COVERSLIP, name, *given, *flags), call):
        if output and output.exists():
            shutil.rmtree(output) if output.is_dir() else output.unlink()
        times.append(seconds(way))
    return "{:.1f} / {:.1f}".format(*times)


def study_commands(folder, shape):
    (study, *cohort), (other, *_) = (write_cohort(folder / str(seed), *shape, seed) for seed in range(2))
    out, new, bags = study.with_name("out"), folder / "new", other.with_name("bags")
    first = {"table": study.with_name("clinical.csv"), "features": study.with_name("bags"), "out": folder / "a.toml"}
    found = {
        "`init`": both_ways("init", [], first, first["out"]),
        "`check`": both_ways("check", [study]),
        "`run`, with heat maps": both_ways("run", [study], output=out),
        "`run` again": both_ways("run", [study]),
        "`similar`": both_ways("similar", [study], output=out / "similar"),
        "`predict` on one bag": both_ways("predict", [out, bags / "EP000.h5"], {"out": new}, new),
        "`predict` on as many new bags": both_ways("predict", [out, bags], {"out": new}, new),
        "`validate` on them": both_ways("validate", [out, other], output=other.with_name("out")),
    }
    return found, seconds(lambda: [np.fromfile(path, np.uint8).size for path in bags.iterdir()], 2), cohort


def learners(samples, outcome):
    training, times = training_of(samples, outcome), {}
    with one_blas_thread():
        for kind in (*RECIPES["classes"], NOVELTY, CLINICAL):
            times[kind] = seconds(partial((model := Model(kind, kind, "bags")).learner.fit, model, training), 2)
    figure("One fit on the large study, on one core", ", ".join(f"`{kind}` {own:.2f} s" for kind, own in times.items()))
    fit = model.learner.fit(model, training)
    columns = {CLINICAL: outcome.target.columns(fit.scores, outcome.calibrate(fit.scores, fit.held_out))}
    scored = Scored(samples, outcome, training.inner.astype(str), columns, 0)
    figure(
        "1,000 resamples of all of one model's metrics there", f"{seconds(partial(scored.estimates, CLINICAL)):.2f} s"
    )


def slide_commands(folder):
    figure("`demo`, with weights and networks cached", f"{measure(*COVERSLIP, 'demo', '--out', folder)[0]:.0f} s")
    given = [folder / "results", folder / "origin" / "slides" / "SIM-001-primary.tiff"]
    found = both_ways("predict", given, {"out": folder / "new"}, folder / "new")
    figure("`predict` on one small slide, with ResNet50 and pathomics: command / Python", f"{found} s")


def main(folder):
    ours, bare = (
        min(measure(*own)[0] for _ in range(3)) for own in ([*COVERSLIP, "--help"], [sys.executable, "-c", ""])
    )
    figure("`coverslip --help`", f"{ours:.2f} s", f"Python alone: {bare:.2f}")
    slide_commands(folder / "demo")
    (small, *_), (large, floor, cohort) = (study_commands(folder / str(own[0]), own) for own in SIZES.values())
    figure("Studies of {}, and of {}".format(*SIZES), "Seconds, as command / Python", f"Reading the large: {floor:.1f}")
    for name in small:
        figure(name, f"{small[name]}, and {large[name]}")
    learners(*cohort)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
