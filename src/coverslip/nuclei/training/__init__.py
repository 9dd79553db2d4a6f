"""Training a nuclei model on annotated images. Importing this package imports PyTorch."""

from coverslip.nuclei.training.train import train_nuclei

__all__ = ["train_nuclei"]
