"""Which format a file's name stands for."""

from pathlib import Path

from irt_safety.base.errors import InputError

TABLE_FORMATS = {
    **dict.fromkeys([".csv", ".tsv"], "delimited"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".json", ".jsonl", ".jsonlines", ".ndjson"], "json"),
}
LOG_FORMATS = {".eval": "archive", ".json": "json", ".jsonl": "json lines"}


def is_gzipped(path: Path) -> bool:
    """Whether the name ends in `.gz`."""
    return path.suffix.lower() == ".gz"


def table_stem(path: Path) -> str:
    """The name without its format's suffix, also under `.gz`."""
    return Path(path.stem).stem if is_gzipped(path) else path.stem


def table_format(path: Path) -> str | None:
    """A value of `TABLE_FORMATS`, or None where the name is not that of a table."""
    return TABLE_FORMATS.get(Path(path.stem if is_gzipped(path) else path.name).suffix.lower())


def written_separator(path: Path) -> str | None:
    """The separator of a table written under this name, or None for Parquet. Other formats are refused."""
    suffix = path.suffix.lower()
    if TABLE_FORMATS.get(suffix) == "parquet":
        return None
    if suffix not in (".csv", ".tsv", ".txt", ""):
        raise InputError(f"{path}: a table is written as .csv, .tsv or .parquet, not as {suffix}.")
    return "\t" if suffix == ".tsv" else ","


def log_format(path: Path) -> str | None:
    """A value of `LOG_FORMATS`, or None where the name is not that of a harness's log."""
    return LOG_FORMATS.get(path.suffix.lower())
