import pytest

from tests.support.exports import exported, loans_study


@pytest.fixture(scope="session")
def coded(tmp_path_factory):
    """A model that releases a code, from a study of three trials. Tests leave its folder as it is."""
    return exported(loans_study(tmp_path_factory.mktemp("coded")), {"search.trials": 3}, seeds=2)
