"""What segmentation needs to know about a model."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from coverslip.nuclei.stars import Decoding
from coverslip.runtime import Network
from coverslip.store.keys import digest


@dataclass(frozen=True)
class NucleiModel:
    """A star-convex network and how to use it. Made by `load_model`."""

    name: str
    licence: str
    network: Network
    decoding: Decoding
    mpp: float
    margin: int
    """Input pixels on each side of a block that only give context."""
    typed: bool
    """Whether its nuclei have cell types."""
    percentiles: tuple[float, float] | None = None
    """The slide's percentiles that the network takes as 0 and 1, if it expects such scaling."""

    @property
    def key(self) -> str:
        """Changes when the weights or any setting that affects the nuclei does."""
        settings = astuple(self.decoding), self.mpp, self.margin, self.typed, self.percentiles
        return digest(self.network.key, self.network.size, settings)
