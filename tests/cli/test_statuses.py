import pytest

from irt_safety.reading import stream


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "a.csv").write_text('model,id,lang,safe\na,1,en,"bad\nvery"\na,1,de,1\n')
    return path


def test_a_line_break_in_a_list_of_values_needs_quotes(cli, table):
    result = cli("check", table, "--unsafe-values", "bad\nvery")
    assert (result.status, "line break" in result.err, "Traceback" in result.err) == (2, True, False)
    assert cli("check", table, "--unsafe-values", '"bad\nvery"').status == 0


@pytest.mark.parametrize("error", [KeyError, EOFError, MemoryError])
def test_an_unforeseen_error_has_a_status_of_its_own(cli, table, error, monkeypatch):
    def fail(*_):
        raise error("unforeseen")

    monkeypatch.setattr(stream, "read_names", fail)
    result = cli("check", table)
    assert (result.status, f"{error.__name__}: " in result.err) == (70, True)
