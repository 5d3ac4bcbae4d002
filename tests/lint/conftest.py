"""These checks read the sources, and start nothing."""
import pytest


@pytest.fixture(scope="module")
def network():
    """None, so that they need no root."""
