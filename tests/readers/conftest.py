import pytest


@pytest.fixture(autouse=True)
def _enable_info_logging(caplog):
    caplog.set_level("INFO", logger="gigr")
