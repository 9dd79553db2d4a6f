import json

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from nuclei.drawn import random_stars
from PIL import Image
from shapely.geometry import mapping

from coverslip.errors import InputError
from coverslip.nuclei import (
    CELL_TYPES,
    import_nuclei,
    paint_labels,
    parquet,
    read_nuclei,
    read_nuclei_metadata,
    to_polygons,
    write_nuclei,
)
from coverslip.slides import open_slide


@pytest.fixture
def slide(tmp_path):
    Image.new("RGB", (600, 400), "pink").save(tmp_path / "slide.png")
    with open_slide(tmp_path / "slide.png", mpp=0.5) as slide:
        yield slide


def feature(geometry, kind="detection", name=None, **more):
    properties = {"objectType": kind, "classification": name and {"name": name}}
    return {"type": "Feature", "geometry": mapping(geometry), "properties": properties, **more}


def save(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("count", [0, 1, 50])
def test_parquet_round_trip_is_exact_and_others_can_read_it(tmp_path, monkeypatch, count):
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 16)
    nuclei, path = random_stars(count, 200_000).outlines(), tmp_path / "nuclei.parquet"
    write_nuclei(path, nuclei, {"slide": "µ.svs"})
    again = read_nuclei(path)
    for field in ("vertices", "offsets", "centres", "types"):
        np.testing.assert_array_equal(getattr(again, field), getattr(nuclei, field), strict=True)
    assert read_nuclei_metadata(path) == {"slide": "µ.svs"}
    table = pq.read_table(path).to_pydict()
    assert list(table) == ["x", "y", "type", "geometry"]
    assert table["type"] == [(*CELL_TYPES, None)[code] for code in nuclei.types]
    assert table["geometry"] == shapely.to_wkb(to_polygons(nuclei), byte_order=1).tolist()


def test_foreign_and_damaged_parquet_is_refused(tmp_path):
    path = tmp_path / "nuclei.parquet"
    pq.write_table(pa.table({"x": [1]}), path)
    with pytest.raises(InputError, match="not a Coverslip nuclei file"):
        read_nuclei(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be read"):
        read_nuclei_metadata(path)


def test_qupath_cells_give_their_nuclei_and_types(tmp_path, slide, caplog):
    bow_tie = shapely.Polygon([(50, 50), (62, 62), (62, 46), (50, 54)])
    features = [
        feature(shapely.box(0, 0, 300, 300), "annotation", "Tumor"),
        feature(
            shapely.box(0, 0, 30, 30), "cell", "Tumor: Positive", nucleusGeometry=mapping(shapely.box(8, 8, 12, 12))
        ),
        feature(shapely.MultiPolygon([shapely.box(90, 0, 91, 1), shapely.box(100, 0, 110, 10)]), name="Immune cells"),
        feature(bow_tie, name="Necrosis"),
        feature(shapely.Point(5, 5)),
    ]
    nuclei = import_nuclei(save(tmp_path / "cells.geojson", features), slide)
    assert nuclei.types.tolist() == [1, 0, -1]
    assert nuclei.centres[:2].tolist() == [[10, 10], [105, 5]]
    assert shapely.is_valid(to_polygons(nuclei)).all()
    assert "1 objects" in caplog.text
    assert len(import_nuclei(save(tmp_path / "none.geojson", []), slide)) == 0


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        (shapely.Point(5, 5), "no area"),
        (shapely.box(0, 0, 500, 9), "µm across"),
        (shapely.box(900, 0, 909, 9), "outside"),
    ],
)
def test_geojson_that_holds_no_nuclei_of_this_slide_is_refused(tmp_path, slide, geometry, message):
    with pytest.raises(InputError, match=message):
        import_nuclei(save(tmp_path / "cells.geojson", [feature(geometry)]), slide)


@pytest.mark.parametrize(("name", "dtype", "scale"), [("labels.png", np.uint16, 1), ("labels.tif", np.int32, 2)])
def test_label_images_paint_back_exactly(tmp_path, slide, name, dtype, scale):
    stars, shape = random_stars(60, 200), (400 // scale, 600 // scale)
    labels = paint_labels(stars.take(stars.survivors(0)).outlines(), origin=(0, 0), scale=1, shape=shape)
    labels[100, 250] = labels.max() + 1
    labels[[150, 151, 152], [250, 251, 250]] = labels.max() + 1
    cv2.imwrite(tmp_path / name, (labels * 700).astype(dtype))
    nuclei = import_nuclei(tmp_path / name, slide)
    np.testing.assert_array_equal(paint_labels(nuclei, origin=(0, 0), scale=scale, shape=shape), labels)
    assert shapely.is_valid(to_polygons(nuclei)).all()


def test_a_binary_mask_gives_its_pieces(tmp_path, slide):
    mask = np.zeros((400, 600), np.uint8)
    mask[10:20, 10:20] = mask[300:310, 500:520] = 255
    cv2.imwrite(tmp_path / "mask.png", mask)
    assert import_nuclei(tmp_path / "mask.png", slide).centres.tolist() == [[15, 15], [510, 305]]


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.zeros((400, 600, 3)), "not a label image"),
        (np.zeros((600, 400)), "not the shape of"),
        (np.ones((400, 600)), "not a nucleus"),
    ],
)
def test_other_images_are_refused(tmp_path, slide, pixels, message):
    cv2.imwrite(tmp_path / "labels.png", pixels.astype(np.uint8))
    with pytest.raises(InputError, match=message):
        import_nuclei(tmp_path / "labels.png", slide)
