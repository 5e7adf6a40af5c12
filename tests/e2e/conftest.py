import pytest
from harness import Job


@pytest.fixture
def job(tmp_path):
    made = Job(tmp_path)
    yield made
    made.close()
