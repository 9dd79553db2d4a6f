import shutil

import pytest
from viewer.results import write_results

from coverslip.slides.tiff_reader import TiffReader
from coverslip.viewer.server import serving


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return write_results(tmp_path_factory.mktemp("viewer") / "results")


@pytest.fixture
def moved(results, tmp_path):
    """A copy that a test may spoil."""
    return shutil.copytree(results, tmp_path / "moved")


@pytest.fixture
def address(results):
    with serving(results) as address:
        yield address


@pytest.fixture(params=[(0, 0), (150, 90)], ids=["no bounds", "bounds"])
def corner(request, monkeypatch):
    """Where the scanned part of the slide starts, as MIRAX and Leica files state it."""
    monkeypatch.setattr(TiffReader, "bounds", (*request.param, 4350, 3200) if any(request.param) else None)
    return request.param
