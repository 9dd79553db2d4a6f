"""The paper's network and training step as anyone would write them: torchvision, float32, a patch at a time."""

import torch
from torchvision import models, transforms

AUGMENT = transforms.Compose(
    [transforms.RandomHorizontalFlip(), transforms.RandomVerticalFlip(), transforms.RandomGrayscale()]
)


def plain_densenet(width, like=None):
    """With `like`, it has the weights of that network, whose layers come in the same order."""
    network = models.DenseNet(growth_rate=32, block_config=(2, 2, 2, 2), num_init_features=64, num_classes=width)
    if like is not None:
        network.load_state_dict(dict(zip(network.state_dict(), like.state_dict().values(), strict=True)))
    return network


def plain_images(patches):
    return (torch.as_tensor(patches).permute(0, 3, 1, 2).contiguous().float() - 128) / 64


def plain_step(network, optimiser, images, labels):
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(network(images), labels).backward()
    optimiser.step()
