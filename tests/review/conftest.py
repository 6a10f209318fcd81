import pytest

from support.assignments import bench_in


@pytest.fixture
def bench(bare):
    with bench_in(bare) as made:
        yield made
