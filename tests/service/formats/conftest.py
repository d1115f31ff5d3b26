from contextlib import closing

import pytest

from tests.service.formats.registry import StandInRegistry


@pytest.fixture
def registry():
    with closing(StandInRegistry()) as registry:
        yield registry
