import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.affinity import translate
from shapely.geometry import shape
from viewer.results import CENTRES, FORMULA, MARKER, MPP, PEN, RADIUS, REGION, SCRIPT, SIDE, TISSUE, TYPES

from coverslip.errors import InputError, RunError
from coverslip.nuclei import Nuclei, import_nuclei, to_polygons, write_nuclei
from coverslip.slides import open_slide
from coverslip.store.contents import SlideEntry, write_contents
from coverslip.viewer.exporting import export
from coverslip.viewer.objects import detections


def objects(path):
    """Geometries and properties, checked against what QuPath asks of a file."""
    collection = json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert collection["type"] == "FeatureCollection"
    for feature in collection["features"]:
        geometry, properties = feature["geometry"], feature["properties"]
        assert (feature["type"], geometry["type"], shape(geometry).is_valid) == ("Feature", "Polygon", True)
        assert all(ring[0] == ring[-1] for ring in geometry["coordinates"])
        assert properties["objectType"] in ("annotation", "detection", "tile")
        assert [type(value) for value in properties["classification"]["color"]] == [int] * 3
        assert all(isinstance(value, float) for value in properties.get("measurements", {}).values())
    return [(shape(feature["geometry"]), feature["properties"]) for feature in collection["features"]]


@pytest.mark.parametrize("origin", ["bounds", "image"])
def test_every_layer_lands_where_it_belongs(results, tmp_path, corner, origin):
    files = {path.stem: objects(path) for path in export(results, tmp_path, slides=[FORMULA], origin=origin)}
    assert list(files) == ["tissue", "artefacts", "regions", "models", "models-2", "similarity", "nuclei"]
    shift = np.array(corner) * (origin == "bounds")
    for layer, name, area in [("tissue", "Tissue", TISSUE), ("artefacts", "Pen", PEN), ("regions", "Regions", REGION)]:
        ((outline, properties),) = files[layer]
        assert (translate(outline, *shift).equals(area), properties["classification"]["name"]) == (True, name)
    ((square, marked),) = (own for own in files["models"] if any(own[1]["measurements"].values()))
    assert translate(square, *shift).equals(shapely.box(*MARKER, *MARKER + SIDE))
    assert marked["measurements"] == {"slides: contribution to risk": 1, SCRIPT: -1}
    assert len(files["models"]) == 42 * 30 - 1
    outlines, about = zip(*files["nuclei"], strict=True)
    np.testing.assert_allclose(shapely.get_coordinates(shapely.centroid(outlines)) + shift, CENTRES, atol=0.05)
    assert [own["classification"]["name"] for own in about] == ["Lymphocyte", "Epithelial", "Stromal", "Untyped"]
    assert about[0]["measurements"]["Nucleus: Area µm^2"] == pytest.approx(np.pi * (RADIUS * MPP) ** 2, rel=0.01)


def test_exported_nuclei_can_be_imported_again(results, tmp_path, corner):
    (path,) = export(results, tmp_path, slides=["whole"], layers=["nuclei"])
    with open_slide(results / "whole.svs") as slide:
        nuclei = import_nuclei(path, slide)
    np.testing.assert_allclose(nuclei.centres, CENTRES, atol=0.05)
    assert nuclei.types.tolist() == TYPES


@given(st.integers(0, 1000), st.sampled_from([0.04, 0.3, 20]))
def test_tangled_and_tiny_outlines_come_out_valid(tmp_path_factory, seed, size):
    vertices = (50_000 + size * np.random.default_rng(seed).random((20, 7, 2))).astype(np.float32)
    nuclei = Nuclei(vertices.reshape(-1, 2), np.arange(21) * 7, vertices.mean(1), np.zeros(20, np.int8))
    write_nuclei(path := tmp_path_factory.getbasetemp() / "tangled.parquet", nuclei)
    outlines = [shape(json.loads(line)["geometry"]) for line in detections(path, None, (7, 3))]
    assert all(own.is_valid and own.area > 0 and own.geom_type == "Polygon" for own in outlines)
    corners = shapely.get_coordinates(outlines)
    np.testing.assert_allclose(corners, corners.round(1), rtol=0, atol=1e-9)
    if size == 20:
        assert shapely.dwithin([translate(own, 7, 3) for own in outlines], to_polygons(nuclei), 0.2).all()


def test_maps_of_a_slide_that_was_never_seen_count_from_the_image(results, tmp_path, caplog):
    (path,) = export(results, tmp_path, slides=["features"])
    assert max(square.bounds for square, _ in objects(path))[2:] == (44 * SIDE, 32 * SIDE)
    assert "corner of the image" in caplog.text


def test_a_lost_slide_is_not_exported_to_a_guessed_origin(moved, tmp_path):
    (moved / "whole.svs").unlink()
    with pytest.raises(RunError, match=r"1 of 3 slides.*whole.svs.*--origin image"):
        export(moved, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["features"]
    assert len(export(moved, tmp_path / "out", slides=["whole"], origin="image")) == 7


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"slides": ["whale"]}, "Did you mean 'whole'"),
        ({"layers": ["nucleus"]}, "Did you mean 'nuclei'"),
        ({"origin": "centre"}, "bounds, image"),
        ({"layers": ["gradcam"]}, "holds none of gradcam"),
    ],
)
def test_unknown_names_are_refused(results, tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        export(results, tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_a_slides_name_cannot_lead_out_of_the_folder(moved, tmp_path):
    write_contents(moved, [SlideEntry("../beside", "p", tissue=moved / "tissue.geojson")])
    with pytest.raises(InputError, match="not a slide's name"):
        export(moved, tmp_path / "out")
