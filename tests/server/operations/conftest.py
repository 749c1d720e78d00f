import pytest

from tests.server.operations.site import SETTINGS, Site


@pytest.fixture
def site(stack):
    with Site(stack.server(SETTINGS)) as running:
        yield running
