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
