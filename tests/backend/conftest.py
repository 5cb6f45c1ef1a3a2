import pytest

import guarded


@pytest.fixture(scope="session")
def worker():
    """Runs compiled models between guard pages."""
    with guarded.Worker() as started:
        yield started
