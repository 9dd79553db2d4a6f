"""An epoch of each head beside the paper's plain loop, on bags of 4,000 × 1,024, and a whole default study."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from measuring import ceiling, figure, seconds

# isort: split
from cohorts import make_cohort, training_of, write_study
from plain_mil import plain_head, plain_loss

import coverslip
from coverslip.learners.cache import cache
from coverslip.learners.mil.learner import HEADS
from coverslip.learners.mil.settings import MilSettings
from coverslip.learners.mil.trainer import Trainer
from coverslip.runtime.torch_device import torch_device, training_dtype

LEAST_PAPER_EPOCHS = 42  # Its rule cannot stop sooner.
PATIENTS, FIRST_LAYER_MFLOP = 150, 2 * 4000 * 1024 * 512 / 1e6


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


def main(heads):
    print(f"{torch_device()}, {torch.get_num_threads()} threads, {training_dtype(torch_device())}")
    cache.budget = 8 << 30
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        samples, outcome = make_cohort(folder, PATIENTS, width=1024, tiles=(4000, 4001))
        paths = [folder / f"{index}.pt" for index in range(32)]
        for path, bag in zip(paths, samples.bags["bags"], strict=False):
            torch.save(torch.from_numpy(bag.load()), path)
        per_bag = {}
        for kind in heads:
            count = 8 if kind == "transmil" and torch_device().type == "cpu" else 32
            torch.use_deterministic_algorithms(False)
            per_bag[kind] = seconds(plain_epoch(kind, paths[:count]), 2) / count
            trainer = Trainer(HEADS[kind], MilSettings(), training_of(samples, outcome), "bags", np.arange(count))
            ours, plain = 1e3 * seconds(trainer.run_epoch, 3) / count, 1e3 * per_bag[kind]
            floor = f". First layer alone: {(1 if kind == 'max' else 2) * FIRST_LAYER_MFLOP / ceiling():.0f}"
            beside = f"The paper's loop: {plain:.0f}{floor * (kind != 'transmil')}"
            figure(f"Training `{kind}` on bags of 4,000 × 1,024", f"{ours:.0f} ms a bag", beside, faster=plain / ours)
        if "abmil" in heads:
            study = write_study(folder, cohort='features = { bags = "bags" }\ncovariates = "age"')
            ours, paper = seconds(lambda: coverslip.run(study)), per_bag["abmil"] * 4 * PATIENTS * LEAST_PAPER_EPOCHS
            beside = f"The paper's ABMIL cross-validation, from that rate: {paper:,.0f}"
            figure(f"A default study of {PATIENTS} such bags", f"{ours:.0f} s", beside, faster=paper / ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heads", nargs="*", default=list(HEADS))
    main(parser.parse_args().heads)
