"""Several judges' labels, side by side for each response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import KEYS, Counts
from irt_safety.data.reading import ReadOptions, read_responses
from irt_safety.data.reading.attributes import model_table
from irt_safety.data.reading.stream import Source
from irt_safety.model.anchors.kinship import learn_kinship

MAX_JUDGES = 40  # Each two are compared.
HANDFUL = 30  # Fewer responses than this rank nothing.
NO_LANGUAGE, NO_JUDGE = "unstated", "unnamed"


@dataclass(frozen=True)
class Labels:
    """Responses in a canonical order, each with a label from at least one judge.

    Attributes:
        responses: `model, prompt_id, language` as categoricals, and `kin`: a number that related models share.
        unsafe: A row for each response and a column for each judge: 1, 0, or NaN without a label.
        models: `base_model` and `family` by model, as far as they were given.
        source: What was read, as in `Counts.source`; the `responses` of each language, also those without any label;
            and the `silent_judges`, all of whose labels are blank; the `conditions`; whether these prompts are
            harmless, as `is_harmless`; and whether the table has `both_kinds`.
    """

    responses: pd.DataFrame
    unsafe: pd.DataFrame
    models: pd.DataFrame
    source: dict[str, Any]

    def codes(self, key: str) -> np.ndarray:
        """Each response's `kin`, or its position among the models, prompts or languages."""
        column = self.responses[key]
        return (column if key == "kin" else column.cat.codes).to_numpy(np.int64)

    def subset(self, rows: np.ndarray) -> Self:
        """These responses, under the same codes."""
        responses, unsafe = (table.iloc[rows].reset_index(drop=True) for table in (self.responses, self.unsafe))
        return replace(self, responses=responses, unsafe=unsafe)

    def groups(self, *keys: str) -> Iterator[tuple[dict[str, str], np.ndarray]]:
        """Each group's `language` and `model`, where blank stands for all, and the positions of its responses."""
        names = {"language": "", "model": ""}
        if not keys:
            yield names, np.arange(len(self.responses))
            return
        for values, rows in sorted(self.responses.groupby(list(keys), observed=True).indices.items()):
            yield names | dict(zip(keys, values if isinstance(values, tuple) else [values], strict=True)), rows

    def counts(self, unsafe: np.ndarray) -> Counts:
        """The table that one label for each response makes."""
        rows = self.responses[KEYS].assign(safe_count=unsafe == 0, trials=~np.isnan(unsafe))
        return Counts.from_cells(rows.groupby(KEYS, observed=True).sum().reset_index(), models=self.models)

    def judge_named(self, name: str) -> str:
        """The judge of this name, in any letter case."""
        for judge in self.unsafe:
            if judge.casefold() == name.strip().casefold():
                return judge
        raise InputError(f"No judge named {quoted(name)} has a label. The judges are {listed(self.unsafe, 20)}.")


def read_labels(
    source: Source, options: ReadOptions | None = None, keys: Sequence[str] = (), harmless: bool = False
) -> Labels:
    """Pair the labels that share a model, prompt, language, condition and pass, and the values of the `keys`.

    Of a table with both kinds of prompt, only the harmful ones are kept, or only the `harmless` ones.
    """
    rows = read_responses(source, options, keep=keys, language=NO_LANGUAGE)
    account, rows.attrs = rows.attrs, {}
    if "judge" not in rows:
        raise InputError(
            "The table has no judge column. Give each label a row, and name its judge in a column `judge`, with "
            "--column judge=NAME, or in the files' names, as in 'labels_{judge}.csv'."
        )
    is_harmless = rows.get("harmful_prompt", pd.Series("1", rows.index)) == "0"
    if harmless and not is_harmless.any():
        raise InputError("No prompt is marked as harmless. Mark them with --harmless COLUMN=VALUE.")
    account["is_harmless"] = bool(harmless or is_harmless.all())
    account["both_kinds"] = is_harmless.nunique() > 1
    rows = rows[is_harmless == account["is_harmless"]]
    account["conditions"] = sorted(rows["condition"].unique()) if "condition" in rows else []
    is_missing = rows["safe"].isna()
    missing = rows["language"][is_missing].value_counts(sort=False)
    account |= {"missing": {language: int(count) for language, count in missing.items() if count}}
    identity = list(dict.fromkeys([*KEYS, *rows.columns.intersection(["condition", "pass"]), *keys]))
    sizes, named = rows.drop_duplicates(identity)["language"].value_counts(sort=False), rows["judge"].unique()
    rows = rows[~is_missing].reset_index(drop=True)
    judge, judges = _judges(rows["judge"])
    account["responses"] = {language: int(count) for language, count in sorted(sizes.items()) if count}
    account["silent_judges"] = sorted(name for name in named if name.casefold() not in {"", *map(str.casefold, judges)})

    response = rows.groupby(identity, observed=True).ngroup().to_numpy()
    _refuse_twice(rows[pd.Index(response * len(judges) + judge).duplicated()])
    unsafe = np.full((response.max() + 1, len(judges)), np.nan, np.float32)
    unsafe[response, judge] = rows["safe"].to_numpy(int) == 0
    if np.isfinite(unsafe).sum(axis=1).max() < 2:
        raise InputError(
            f"No response has labels from two of the judges ({listed(judges)}), so they cannot be compared. Two labels "
            f"are on one response where they have the same {listed(identity)}."
        )
    responses = rows[KEYS].take(np.unique(response, return_index=True)[1]).reset_index(drop=True)
    responses = responses.assign(**{key: responses[key].cat.remove_unused_categories() for key in KEYS})
    return _with_kin(Labels(responses, pd.DataFrame(unsafe, columns=judges), _models(rows), account))


def _judges(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the judges, and their names. `Human` and `human` take the commoner spelling."""
    uses = column.value_counts(sort=False).sort_values(kind="stable")
    usual = {name.casefold(): name or NO_JUDGE for name in uses.index[uses > 0]}
    judges = sorted({*usual.values()})
    if not 2 <= len(judges) <= MAX_JUDGES:
        raise InputError(
            f"Comparing takes labels from 2 to {MAX_JUDGES} judges, and the table has {len(judges):,}: "
            f"{listed(judges) or 'no outcome is valid'}.\nSee that --column judge=NAME is the right column. Add the "
            "rows of another judge, choose some with --where, or give annotators one name with --names."
        )
    position = pd.Index(judges).get_indexer([usual.get(name.casefold(), "") for name in column.cat.categories])
    return position[column.cat.codes], judges


def _refuse_twice(again: pd.DataFrame) -> None:
    if len(again):
        judge, model, prompt, language = map(quoted, again[["judge", *KEYS]].astype(str).iloc[0])
        raise InputError(
            f"Judge {judge} has several labels for model {model}, prompt {prompt}, language {language} "
            f"({len(again):,} such rows in all), so the labels cannot be paired with another judge's.\n"
            "Name the column that tells those responses apart with --key COLUMN, or choose rows with --where "
            "COLUMN=VALUE. If they are retries, remove them."
        )


def _models(rows: pd.DataFrame) -> pd.DataFrame:
    roles = rows.columns.intersection(["base_model", "family"])
    return model_table({role: rows[["model", role]].drop_duplicates().itertuples(index=False) for role in roles})


def _with_kin(labels: Labels) -> Labels:
    """Kinship is learned from one label for each response: that of the busiest judge who gave one."""
    busiest_first = labels.unsafe.count().sort_values(ascending=False, kind="stable").index
    first = labels.unsafe[busiest_first].to_numpy()
    first = first[np.arange(len(first)), np.isfinite(first).argmax(axis=1)]
    siblings = learn_kinship(labels.counts(first)).siblings
    return replace(labels, responses=labels.responses.assign(kin=siblings[labels.codes("model")]))
