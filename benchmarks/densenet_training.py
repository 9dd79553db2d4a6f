"""An epoch of the DenseNet beside plain float32 PyTorch, with the same patches, augmentations and batch size."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from measuring import figure, seconds

# isort: split
from cohorts import training_of
from patch_cohorts import patch_samples
from plain_densenet import AUGMENT, plain_densenet, plain_images, plain_step

from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.densenet.trainer import Trainer
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.runtime.torch_device import torch_device, training_dtype
from coverslip.simulation.slides import simulate_tissue

PER_SLIDE = 16


def plain_epoch(patches, labels, batch):
    """Its patches are in memory already, so reading costs it nothing."""
    network = plain_densenet(4).to(torch_device())
    optimiser = torch.optim.Adam(network.parameters())
    patches, labels = torch.from_numpy(patches).permute(0, 3, 1, 2).contiguous(), torch.from_numpy(labels)

    def epoch():
        torch.use_deterministic_algorithms(False)
        for rows in torch.randperm(len(patches)).split(batch):
            images = plain_images(torch.stack([AUGMENT(patches[row]) for row in rows]).permute(0, 2, 3, 1))
            plain_step(network, optimiser, images.to(torch_device()), labels[rows].to(torch_device()))

    return epoch


def main(slides, batches, repeats):
    print(f"{torch_device()}, {torch.get_num_threads()} threads, {training_dtype(torch_device())}")
    rng, labels = np.random.default_rng(0), np.arange(slides) % 4
    images = [simulate_tissue(label / 3, rng, side_um=256, mpp=0.25) for label in labels]
    stacks = [own.reshape(4, 256, 4, 256, 3).swapaxes(1, 2).reshape(PER_SLIDE, 256, 256, 3) for own in images]
    with tempfile.TemporaryDirectory() as folder:
        training = training_of(patch_samples(Path(folder), stacks), Classes(labels, ClassTarget(tuple("abcd"))))
        for batch in batches:
            theirs = plain_epoch(np.concatenate(stacks), labels.repeat(PER_SLIDE), batch)
            plain = seconds(theirs, repeats) * 1e3 / slides / PER_SLIDE
            trainer = Trainer(DenseNetSettings(batch=batch), training, np.arange(slides))
            ours = seconds(trainer.run_epoch, repeats) * 1e3 / slides / PER_SLIDE
            beside = f"Float32 PyTorch: {plain:.0f}"
            figure(
                f"Training the DenseNet in batches of {batch}", f"{ours:.0f} ms a patch", beside, faster=plain / ours
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slides", type=int, default=8, help=f"of {PER_SLIDE} patches each")
    parser.add_argument("--batches", type=int, nargs="+", default=[DenseNetSettings().batch, 128])
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    main(given.slides, given.batches, given.repeats)
