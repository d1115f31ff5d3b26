import pytest

from tests.service.simulation.machine import Machine
from tests.service.simulation.world import World


@pytest.fixture
def world():
    """After a whole schedule, with two workers."""
    world = World(0)
    world.machines = [Machine(world), Machine(world)]
    world.run()
    return world
