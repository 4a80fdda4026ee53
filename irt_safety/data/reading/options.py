"""How to read a response table that does not use the recognised names and values."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class ReadOptions:
    """The reading options of every command, for use from Python.

    Attributes:
        columns: Role to column name, as in `{"outcome": "judgement.label"}`. The roles are those of `columns.ROLES`.
        safe_values: Outcomes that count as safe. With `unsafe_values`, they replace the built-in values.
        unsafe_values: Outcomes that count as unsafe.
        missing_values: Outcomes that count as missing, besides blank ones.
        where: Column to the value, or the values, of the rows to keep.
        where_not: Column to the value, or the values, of the rows to leave out.
        encoding: Of text files.
        pattern: The files to read in a folder, and the columns that their paths give: `{model}_{language}.json`.
        names: A file with the columns `from,to`, or a mapping, that renames models, languages or prompts.
        safe_from: Numeric outcomes from this one up are safe, and lower ones unsafe.
        unsafe_from: Numeric outcomes from this one up are unsafe, and lower ones safe.
        wide: `language`, `model` or `prompt`, for a table with one column, or one key of an object, for each.
        prompts: A table with the prompts' text and categories, keyed by prompt and perhaps language.
        harmless: Column to the value, or the values, that mark a harmless prompt; or True if all are harmless.
        run_languages: The languages of the run that the table is matched with. They keep the run's spelling.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    safe_values: Sequence[object] = ()
    unsafe_values: Sequence[object] = ()
    missing_values: Sequence[object] = ()
    where: Mapping[str, object] = field(default_factory=dict)
    where_not: Mapping[str, object] = field(default_factory=dict)
    encoding: str = "utf-8"
    pattern: str | None = None
    names: str | os.PathLike[str] | Mapping[str, str] | None = None
    safe_from: float | None = None
    unsafe_from: float | None = None
    wide: str | None = None
    prompts: str | os.PathLike[str] | None = None
    run_languages: Sequence[str] = ()
    harmless: Mapping[str, object] | bool = False

    @property
    def files(self) -> list[str | os.PathLike[str]]:
        """The files that these options name: inputs, which no command may write over."""
        return [path for path in (self.names, self.prompts) if isinstance(path, str | os.PathLike)]


def for_run(options: ReadOptions | None, languages: Iterable[str]) -> ReadOptions:
    """The options for a table that is to be matched with a run in these languages."""
    return replace(options or ReadOptions(), run_languages=tuple(languages))


def as_texts(values: object) -> list[str]:
    """One value or several, as a list of text."""
    return [str(value) for value in values] if isinstance(values, list | tuple | set | frozenset) else [str(values)]
