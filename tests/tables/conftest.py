import pytest

from locum import read_table


@pytest.fixture
def read(tmp_path):
    """`read_table` of a file with the given content."""

    def read(content, **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read
