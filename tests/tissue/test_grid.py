import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import MultiPolygon, Point, Polygon, box

from coverslip.errors import InputError
from coverslip.slides.annotations import valid_area
from coverslip.tissue import clam_grid, tile_grid

coordinate = st.integers(-300, 900)
areas = st.lists(st.tuples(coordinate, coordinate), min_size=3, max_size=12).map(lambda xy: valid_area(Polygon(xy)))


def slow_cover(area, coords, side):
    return shapely.area(shapely.intersection(area, shapely.box(*coords.T, *(coords + side).T))) / side**2


@given(areas, st.sampled_from([50, 64, 100]))
def test_cover_is_the_exact_area_of_each_tile(area, side):
    tiles = tile_grid(area, side=side, mpp=1, min_cover=0)
    assert tiles.cover == pytest.approx(slow_cover(area, tiles.coords, side), abs=1e-6)
    assert tiles.cover.sum() * side**2 == pytest.approx(area.area, rel=1e-5)


def test_tiles_lie_on_multiples_of_their_side_in_reading_order():
    ring = valid_area(Point(5000, 4000).buffer(3000) - Point(5000, 4000).buffer(1000))
    tiles = tile_grid(ring, side=128, mpp=0.2527, min_cover=0.5)
    every = 507 * np.array([(x, y) for y in range(20) for x in range(20)])
    assert (tiles.side, tiles.coords.dtype, tiles.cover.dtype) == (507, np.int64, np.float32)
    assert tiles.coords.tolist() == every[slow_cover(ring, every, 507) >= 0.5].tolist()


def test_an_image_smaller_than_a_tile_yields_one():
    assert tile_grid(valid_area(box(0, 0, 1000, 1000)), side=512, mpp=0.25, min_cover=0.5).coords.tolist() == [[0, 0]]


def test_a_fragment_keeps_its_best_tile_but_a_sliver_or_speck_keeps_none():
    large, fragment, speck = box(0, 0, 1050, 512), box(2000, 2000, 2200, 2200), box(4000, 0, 4030, 30)
    tiles = tile_grid(MultiPolygon([large, fragment, speck]), side=512, mpp=1)
    assert tiles.coords.tolist() == [[0, 0], [512, 0], [2048, 2048]]


def test_half_a_million_tiles():
    tiles = tile_grid(valid_area(Point(110_000, 110_000).buffer(400 * 256, 2000)), side=256, mpp=1, min_cover=0.5)
    assert len(tiles) == pytest.approx(np.pi * 400**2, rel=1e-3)


@pytest.mark.parametrize("grid", [tile_grid, clam_grid])
def test_no_tissue_gives_no_tiles_and_absurd_sides_are_refused(grid):
    assert grid(MultiPolygon(), side=128, mpp=0.5).coords.shape == (0, 2)
    with pytest.raises(InputError, match="larger tiles"):
        grid(valid_area(box(0, 0, 1e5, 1e5)), side=1, mpp=0.5)


@given(areas)
def test_clam_grid_follows_the_four_point_rule(area):
    area = valid_area(shapely.set_precision(valid_area(area - Point(300, 300).buffer(70)), 1))
    expected = []
    for piece in area.geoms:
        left, top, right, bottom = map(int, piece.bounds)
        for x in range(left, right + 1, 64):
            for y in range(top, bottom + 1, 64):
                points = shapely.MultiPoint([(x + dx, y + dy) for dx in (16, 48) for dy in (16, 48)])
                in_hole = any(Polygon(hole).contains(Point(x + 32, y + 32)) for hole in piece.interiors)
                if Polygon(piece.exterior).intersects(points) and not in_hole:
                    expected.append([x, y])
    assert clam_grid(area, side=32, mpp=0.5).coords.tolist() == expected
