import pytest

from tests.support.worker import Pipeline


@pytest.fixture
def pipeline(brokers, tmp_path):
    with Pipeline(brokers, tmp_path) as pipeline:
        yield pipeline
