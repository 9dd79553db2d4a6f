"""The catalogue, for people."""

from coverslip.encoders.catalogue import CATALOGUE
from coverslip.encoders.weights import cached_folder


def list_encoders() -> list[dict[str, str]]:
    """Each named encoder with its dimension, licence, access and pretraining data. Nothing is fetched."""
    return [
        {
            "name": entry.name,
            "dimension": str(entry.dimension),
            "licence": entry.licence,
            "access": ("gated" if entry.gated else "open") + (", downloaded" if cached_folder(entry.repo) else ""),
            "pretraining data": entry.pretraining,
            "hub id": entry.repo,
        }
        for entry in CATALOGUE.values()
    ]
