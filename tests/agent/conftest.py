import pytest

from tests.agent.host import Host
from tests.agent.receiver import Receiver


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@pytest.fixture
def receiver(stack):
    return lambda *answer, **options: stack.enter_context(Receiver(*answer, **options))
