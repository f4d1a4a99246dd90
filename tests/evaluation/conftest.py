import pytest


@pytest.fixture
def write_lines(tmp_path):
    """A function that writes `lines` to the file `name` in `tmp_path`, and returns its path."""

    def write_lines(name, lines):
        path = tmp_path / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return str(path)

    return write_lines


@pytest.fixture
def enable_p_values(monkeypatch):
    """Compute p-values for a test set of any size."""
    monkeypatch.setattr("gigr.metrics.comparison.MIN_SENTENCES_FOR_P_VALUE", 1)
