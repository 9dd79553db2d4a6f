"""An epoch of each head beside the paper's plain loop, on bags of 4,000 × 1,024. With --study, a whole study too."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cohorts import make_cohort, training_of, write_study
from plain_mil import plain_head, plain_loss

from coverslip.learners.cache import cache
from coverslip.learners.mil.learner import HEADS
from coverslip.learners.mil.settings import MilSettings
from coverslip.learners.mil.trainer import Trainer
from coverslip.runtime.torch_device import torch_device, training_dtype

LEAST_PAPER_EPOCHS = 42  # Its rule cannot stop sooner.


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        if torch_device().type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return min(times)


def plain_epoch(kind, paths):
    head = plain_head(kind, 1024).to(torch_device())
    optimiser = torch.optim.Adam(head.parameters(), 2e-4, weight_decay=1e-3)

    def epoch():
        for index, path in enumerate(paths, 1):
            (plain_loss(head(torch.load(path).to(torch_device())), index % 4, index % 2) / 32).backward()
            if index % 32 == 0 or index == len(paths):
                optimiser.step()
                optimiser.zero_grad()

    return epoch


def main(heads, patients, study):
    print(f"{torch_device()}, {torch.get_num_threads()} threads, {training_dtype(torch_device())}")
    cache.budget = 8 << 30
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        samples, outcome = make_cohort(folder, patients, width=1024, tiles=(4000, 4001))
        paths = [folder / f"{index}.pt" for index in range(32)]
        for path, bag in zip(paths, samples.bags["bags"], strict=False):
            torch.save(torch.from_numpy(bag.load()), path)
        per_bag = {}
        for kind in heads:
            count = 8 if kind == "transmil" and torch_device().type == "cpu" else 32
            torch.use_deterministic_algorithms(False)
            per_bag[kind] = seconds(plain_epoch(kind, paths[:count]), 2) / count
            trainer = Trainer(HEADS[kind], MilSettings(), training_of(samples, outcome), "bags", np.arange(count))
            ours = seconds(trainer.run_epoch) / count
            print(
                f"{kind:9} plain {1e3 * per_bag[kind]:7.1f}  ours {1e3 * ours:6.1f} ms/bag  "
                f"{per_bag[kind] / ours:.1f}×",
                flush=True,
            )
        if study:
            import coverslip

            ours = seconds(
                lambda: coverslip.run(write_study(folder, cohort='features = { bags = "bags" }\ncovariates = "age"')), 1
            )
            paper = per_bag["abmil"] * 4 * patients * LEAST_PAPER_EPOCHS
            print(
                f"Default study of {patients}: {ours:.0f} s. "
                f"The paper's ABMIL, from its rate above: {paper:.0f} s. {paper / ours:.0f}×"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", nargs="*", default=list(HEADS))
    parser.add_argument("--study", action="store_true")
    given = parser.parse_args()
    main(given.heads, 150 if given.study else 32, given.study)
