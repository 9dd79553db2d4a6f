"""What is to be made from each slide, and the keys under which it is stored."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from coverslip.encoders.resolve import ReadyEncoder
from coverslip.learners.densenet.settings import PATCH_PIXELS, DenseNetSettings
from coverslip.learners.learner import PATCHES, PATHOMICS
from coverslip.store import versions
from coverslip.store.contents import SlideEntry
from coverslip.store.features import recorded
from coverslip.store.keys import checksum, digest
from coverslip.store.layout import Store
from coverslip.study.extraction.survey import SlideFile
from coverslip.study.file.sections import PathomicsSection, TilesSection

if TYPE_CHECKING:
    from coverslip.nuclei import NucleiModel
    from coverslip.runtime import Network

SCREENED = "screened"
"""The key by which a slide's tissue record says that the slide was checked for a label and for false colours."""


@dataclass(frozen=True, kw_only=True)
class Order:
    """The same for every slide."""

    store: Store
    tiles: TilesSection
    encoders: tuple[ReadyEncoder, ...] = ()
    cells: PathomicsSection
    nuclei: bool = False
    pathomics: bool = False
    patches: DenseNetSettings | None = None
    regions: Path | None = None
    region_classes: list[str] | None = None
    masks: Path | None = None
    overrides: Path | None = None
    """No part of the settings: an override is an input of its own slide, and leaves the others' results valid."""

    @cached_property
    def nuclei_model(self) -> "NucleiModel | None":
        if not self.needs_nuclei or self.cells.nuclei:
            return None
        from coverslip.nuclei import load_model

        return load_model(self.cells.model)

    @property
    def needs_nuclei(self) -> bool:
        return self.nuclei or self.pathomics

    @property
    def filters_cells(self) -> bool:
        """Whether pathomics, and the patches with it, keep to the epithelium."""
        return self.pathomics and self.cells.cell_filter

    @property
    def networks(self) -> list["Network"]:
        return [own.network for own in (*self.encoders, self.nuclei_model) if own]

    @cached_property
    def tissue_settings(self) -> dict[str, Any]:
        rule: dict[str, Any] = {"rule": self.tiles.tissue, "quality_control": self.tiles.quality_control}
        if self.tiles.fat_and_holes != "auto":  # Stores and saved models that lack the key mean this default.
            rule["fat_and_holes"] = self.tiles.fat_and_holes
        regions = self.regions and sorted(name.casefold() for name in self.region_classes or ["*"])
        return {"method": versions.TISSUE, "regions": regions} | ({"rule": "supplied"} if self.masks else rule)

    @cached_property
    def nuclei_settings(self) -> dict[str, Any]:
        model = self.nuclei_model.key if self.nuclei_model else "supplied"
        return {
            "method": versions.NUCLEI,
            "tissue": self.tissue_settings,
            "model": model,
            "types": self.cells.cell_types,
        }

    @cached_property
    def feature_settings(self) -> dict[str, dict[str, Any]]:
        """All that decides each feature set. Device and precision are no part of it."""
        tiles = self.tiles.model_dump(exclude={"tissue", "quality_control", "fat_and_holes"}) | {"icc": "ignored"}
        shared = {"method": versions.EMBEDDING, "tissue": self.tissue_settings, "tiles": tiles}
        found = {encoder.entry.name: shared | {"encoder": encoder.identity} for encoder in self.encoders}
        if self.pathomics:
            kept = self.cells.cell_filter and ("supplied epithelium" if self.cells.epithelium else "epithelium")
            found[PATHOMICS] = {"method": versions.PATHOMICS, "nuclei": self.nuclei_settings, "cells": kept or "all"}
        if self.patches:
            found[PATCHES] = {"method": versions.PATCHES, "tissue": self.tissue_settings}
            found[PATCHES] |= self.patches.model_dump(include={"mpp", "patches"})
            if self.filters_cells:
                found[PATCHES]["epithelium"] = "supplied" if self.cells.epithelium else self.nuclei_settings
        return found

    @cached_property
    def tissue_folder(self) -> Path:
        return self.store.folder("tissue", self.tissue_settings["rule"], self.tissue_settings)

    @cached_property
    def nuclei_folder(self) -> Path:
        return self.store.folder(
            "nuclei", self.nuclei_model.name if self.nuclei_model else "supplied", self.nuclei_settings
        )

    @cached_property
    def feature_folders(self) -> dict[str, Path]:
        scale = f"-{self.tiles.mpp:g}um-{self.tiles.size}px"
        labels = {name: name + ("" if name == PATHOMICS else scale) for name in self.feature_settings}
        if self.patches:
            labels[PATCHES] = f"{PATCHES}-{self.patches.mpp:g}um-{PATCH_PIXELS}px"
        return {name: self.store.folder("features", labels[name], own) for name, own in self.feature_settings.items()}


class OutlineKeys(NamedTuple):
    """What identifies the area that each of a slide's files of outlines selects."""

    regions: str | None = None
    mask: str | None = None
    epithelium: str | None = None


@dataclass(frozen=True)
class Job:
    """An order for one slide, with the files that accompany it."""

    order: Order
    file: SlideFile
    regions: Path | None = None
    mask: Path | None = None
    """The slide's override, or else its HistoQC mask."""
    nuclei: Path | None = None
    epithelium: Path | None = None
    outline_keys: OutlineKeys = field(default_factory=OutlineKeys)

    def source(self, product: str) -> str:
        """A fingerprint of the inputs of `product`, which tells this slide's file from a stale one."""
        used = {"nuclei": 3, PATHOMICS: 4, PATCHES: 4 if self.order.filters_cells else 2}.get(product, 2)
        # A slide that needs no correction adds nothing here, so a new correction leaves its results valid.
        return digest(self.file.fingerprint, self.file.mpp, self._companions[:used], *self.file.corrections)

    @cached_property
    def _companions(self) -> list[str | None]:
        """In the order in which the steps come to need them."""
        paths = self.regions, self.mask, self.nuclei, self.epithelium
        keys = self.outline_keys.regions, self.outline_keys.mask, None, self.outline_keys.epithelium
        return [key or (checksum(path) if path else None) for path, key in zip(paths, keys, strict=True)]

    def tissue_path(self, suffix: str) -> Path:
        return self.order.tissue_folder / f"{self.file.name}{suffix}"

    @property
    def nuclei_path(self) -> Path:
        return self.order.nuclei_folder / f"{self.file.name}.parquet"

    def features_path(self, name: str) -> Path:
        return self.order.feature_folders[name] / f"{self.file.name}.h5"

    def entry(self, patient: str) -> SlideEntry:
        file, order = self.file, self.order
        nuclei = self.nuclei_path if order.needs_nuclei else None
        tissue = self.tissue_path(".geojson")
        return SlideEntry(
            file.name,
            patient,
            file.path,
            file.mpp,
            tissue,
            nuclei,
            self.regions,
            order.region_classes,
            file.fingerprint,
        )

    def tissue_measures(self) -> dict[str, Any] | None:
        """What was measured of the tissue, if the store holds this slide's."""
        record = self._tissue_record()
        return record["measures"] if record else None

    def has_outdated_tissue(self) -> bool:
        """Tell whether the store holds tissue under this name that came from another image, scale or outline."""
        return self.tissue_path(".json").exists() and self._tissue_record() is None

    def has_unscreened_tissue(self) -> bool:
        """Tell whether the store holds its tissue, found without a check for a label or for false colours."""
        record = self._tissue_record()
        return record is not None and SCREENED not in record

    def _tissue_record(self) -> dict[str, Any] | None:
        try:
            about = json.loads(self.tissue_path(".json").read_bytes())
        except (OSError, ValueError):
            return None
        whole = all(self.tissue_path(suffix).exists() for suffix in (".geojson", ".jpg"))
        return about if whole and about["source"] == self.source("tissue") else None

    def has_nuclei(self) -> bool:
        from coverslip.nuclei import read_nuclei_metadata

        stored = read_nuclei_metadata(self.nuclei_path) if self.nuclei_path.exists() else {}
        return stored.get("source") == self.source("nuclei")

    def missing_features(self) -> list[str]:
        stored = {name: recorded(self.features_path(name)).get("source") for name in self.order.feature_folders}
        return [name for name, source in stored.items() if source != self.source(name)]

    def is_done(self) -> bool:
        measures = self.tissue_measures()
        if not measures or not measures["tissue_mm2"] or self.missing_features():
            return False
        return not self.order.needs_nuclei or self.has_nuclei()
