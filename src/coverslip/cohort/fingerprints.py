"""Telling one slide's image from another's, without reading all of it."""

from pathlib import Path

from coverslip.cohort.files import slide_parts
from coverslip.store.keys import digest, fingerprint

_SAMPLES = 512  # Small images, which may be uncompressed and all of one size, are then read whole.


def slide_fingerprint(path: Path) -> str:
    """Return a name for the slide's content that survives a move or a copy. Stores and saved models remember it."""
    main_file, *other_files = slide_parts(path)
    of_other_files = digest([fingerprint(file) for file in other_files]) if other_files else ""
    return fingerprint(main_file, _SAMPLES) + of_other_files
