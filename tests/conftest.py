import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public slides and tables; see docs/development.md."""
    folder = os.environ.get("COVERSLIP_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("COVERSLIP_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of converted networks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVERSLIP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def quiet_logger():
    """The command line turns progress on, which must not reach the next test."""
    logging.getLogger("coverslip").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from checkpoints import write_tiny_encoder

    return write_tiny_encoder(tmp_path_factory.mktemp("tiny"))
