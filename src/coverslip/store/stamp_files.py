"""A store's features in STAMP's layout. Each file has its own coordinates, and links to the stored matrix."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from coverslip.errors import InputError
from coverslip.store.atomic import replacing
from coverslip.store.contents import SlideEntry, path_from
from coverslip.store.features import recorded
from coverslip.store.hdf5_features import STAMP_MATRIX
from coverslip.store.layout import Store
from coverslip.text import some

logger = logging.getLogger(__name__)


def list_stamp_files(entries: Sequence[SlideEntry]) -> list[tuple[Path, Path]]:
    """Return each stored file of these slides' embeddings, with its path within an export: `<feature set>/<slide>.h5`.

    Pathomic features and patches are left out, since STAMP can use neither undefined values nor pixels. Raises
    `InputError` if there is nothing to export.
    """
    stores = {store for entry in entries if (store := _store_of(entry))}
    feature_sets = {store: sorted(store.root.glob("features/[!.]*/")) for store in stores}
    pairs = []
    without_features = []
    for entry in entries:
        store = _store_of(entry)
        candidates = [folder / f"{entry.name}.h5" for folder in feature_sets[store]] if store else []
        sources = [path for path in candidates if store and _holds_current_embeddings(store, path)]
        pairs += [(source, Path(source.parent.name, source.name)) for source in sources]
        if not sources:
            without_features.append(entry.name)
    if not pairs:
        raise InputError(
            "No store holds an encoder's features of these slides, and only those that Coverslip extracted can be "
            "exported. Run `coverslip extract` with an `--encoder`, and export its `--out`."
        )
    if without_features:
        logger.warning("Not exported, since the store has no encoder's features of them: %s.", some(without_features))
    return pairs


def write_stamp_file(source: Path, target: Path) -> None:
    """Write `target` in STAMP's layout, from the stored feature file `source`.

    The matrix is an external link, which fails to open if the source is gone, where a virtual dataset would read as
    zeros. The link is relative, so that the export and the store can be moved together.
    """
    if target.resolve() == source.resolve():
        raise InputError(f"{target} is the stored file itself, which its export would replace. Choose another folder.")
    with h5py.File(source, "r", locking=False) as stored:
        about = dict(stored.attrs)
        geometry = dict(stored["coords"].attrs)
        coords = stored["coords"][:]
    side_microns = geometry["patch_size_level0"] * about["slide_mpp"]
    # `stamp_version` is left out, since STAMP refuses one that is newer than itself.
    stamp_attributes = {
        "extractor": about["name"],
        "feat_type": "tile",
        "unit": "um",
        "tile_size_um": side_microns,
        "tile_size_px": round(side_microns / geometry["tile_mpp"]),
    }
    with replacing(target) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(about | stamp_attributes)
        file[STAMP_MATRIX] = h5py.ExternalLink(path_from(target.parent, source), "/features")
        file["coords"] = (coords * about["slide_mpp"]).astype(np.float32)


def _store_of(entry: SlideEntry) -> Store | None:
    """Return the store that holds the slide's `tissue/<settings>/<slide>.geojson`, which may lie outside a study."""
    return Store(entry.tissue.parents[2]) if entry.tissue else None


def _holds_current_embeddings(store: Store, path: Path) -> bool:
    """Say whether the file holds an encoder's features, and not those of a slide that has since been replaced."""
    about = recorded(path)
    settings = json.loads(about.get("settings", "{}"))
    if "encoder" not in settings:
        return False
    tissue_record = store.folder("tissue", settings["tissue"]["rule"], settings["tissue"]) / f"{path.stem}.json"
    return tissue_record.is_file() and json.loads(tissue_record.read_bytes())["source"] == about["source"]
