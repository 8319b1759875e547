import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of vendors' and published data, which is not distributed with the project."""
    folder = os.environ.get("HMMFIN_REFERENCE_DATA")
    if not folder:
        pytest.skip("HMMFIN_REFERENCE_DATA is not set")
    return Path(folder)
