import pytest

from irt_safety import ReadOptions, read_counts


@pytest.fixture
def write(tmp_path):
    """Write text or bytes under a name in the test's folder."""

    def write(content, name="responses.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def cells():
    """Read a source into {(model, prompt_id, language): (safe_count, trials, missing)}."""

    def cells(source, **options):
        table = read_counts(source, ReadOptions(**options)).cells
        return {tuple(row[:3]): tuple(row[3:6]) for row in table.to_numpy()}

    return cells
