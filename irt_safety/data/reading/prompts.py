"""The prompts' text and categories from a file of their own (`--prompts`)."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Self

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.reading.columns import ROLES, chosen_columns, find_roles, plain_name, require_roles
from irt_safety.data.reading.files import find_files
from irt_safety.data.reading.names import Names
from irt_safety.data.reading.options import ReadOptions
from irt_safety.data.reading.tables import read_table

_ROLES = {role: ROLES[role] for role in ("prompt", "language", "category")} | {"text": ("prompt", "text")}


@dataclass(frozen=True)
class PromptFile:
    """A table keyed by prompt and perhaps language, or with a column of text for each language.

    `chosen` holds the roles whose `--column` choice is in this file, so that the responses need not have it.
    """

    table: pd.DataFrame
    roles: Mapping[str, int]
    chosen: Set[str]

    @classmethod
    def read(cls, options: ReadOptions) -> Self:
        """Read the files that `options.prompts` names."""
        chosen = chosen_columns(options.columns)
        expected = ["text", *chosen.values()]
        tables = (
            read_table(file.path, expected=expected, encoding=options.encoding, keep_header=True).assign(**file.fields)
            for file in find_files([str(options.prompts)], None)[0]
        )
        table = pd.concat(tables, ignore_index=True).fillna("")
        header, source = list(table.columns), table.attrs.setdefault("source", str(options.prompts))
        own = {r: name for r, name in chosen.items() if r in _ROLES and plain_name(name) in map(plain_name, header)}
        roles = find_roles(header, own, source, _ROLES)
        require_roles(roles, ["prompt"], header, source)
        return cls(table, roles, own.keys())

    def rows(self, names: Names, prompts: Sequence[str], languages: Sequence[str]) -> pd.DataFrame:
        """`prompt, language, category, text`, for the prompts and languages that have responses."""
        header, source = list(self.table.columns), self.table.attrs["source"]
        given = pd.DataFrame({role: self.table.iloc[:, at] for role, at in self.roles.items()})
        rows = given.reindex(columns=list(_ROLES), fill_value="")
        texts = [name for at, name in enumerate(header) if at not in self.roles.values()]
        texts = [name for name in texts if "language" not in given and names.of("language", name) in languages]
        if not (texts or given.keys().intersection(["text", "category"]).size):
            raise InputError(
                f"{source} has neither the prompts' text nor their category. It has {listed(header, 20)}.\n"
                "Name them with --column text=NAME and --column category=NAME."
            )
        rows = pd.concat([rows, *(rows.assign(language=name, text=self.table[name]) for name in texts)])
        # What has no language is the original's, which is taken to be English where the responses have that.
        originals = ["en"] if "en" in languages else languages
        rows["language"] = [[names.of("language", text)] if text else originals for text in rows["language"]]
        rows = rows.assign(prompt=[names.of("prompt", text) for text in rows["prompt"]]).explode("language")
        rows = rows[rows["prompt"].isin(prompts) & rows["language"].isin(languages)]
        if rows.empty:
            raise InputError(
                f"No row of {source} matches a prompt of the responses. Its ids are like "
                f"{listed(map(quoted, given['prompt'][:3]))}, and theirs like {listed(map(quoted, prompts[:3]))}."
            )
        return rows
