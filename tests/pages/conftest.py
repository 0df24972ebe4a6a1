import pytest
from browser import Browser


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started
