import pytest


@pytest.fixture(autouse=True)
def _info_logging(caplog):
    caplog.set_level("INFO", logger="gigr")
