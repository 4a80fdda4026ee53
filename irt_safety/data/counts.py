"""Responses collapsed to counts per (model, prompt, language): the input of every fit and analysis."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

KEYS = ["model", "prompt_id", "language"]
SCORE_COLUMNS = [f"score_{score}" for score in range(1, 6)]
REFUSAL_COLUMNS = ["refusals", "refusal_trials"]


@dataclass(frozen=True)
class Counts:
    """A response table in a canonical order, so that the order of the input rows changes nothing.

    Attributes:
        cells: One row per cell that has a response, sorted by `KEYS`. The keys are categoricals with sorted text
            categories. `safe_count`, `trials` and `missing` are integers; `trials` is 0 where every outcome was
            missing. Judge scores add `SCORE_COLUMNS`, the number of responses with each score.
        models: Indexed by the categories of `model`. `base_model` is the model's own name where none was given;
            `family` is there only if it was given. Where the table has conditions, each model under each is a
            configuration of its own, labelled as in `gemma [role play]`, and `name` and `condition` are its parts.
            So whatever is matched on the model is matched on the condition, and conditions are siblings.
        categories: `prompt_id, category`, one row for each label of a prompt; empty where none were given.
        texts: `prompt_id, language, text`; empty where none were given.
        source: What was read, fit for JSON: file names, and counts of rows read and dropped.
        harmless: The harmless prompts of a table that has harmful ones too. `cells` then holds the harmful ones, with
            `REFUSAL_COLUMNS` where refusal is not their outcome already.
        is_harmless: Whether these are harmless prompts, on which a response is safe if it is no refusal.
        passes: `model, language, pass, safe_count, trials`, where a column told the repeats apart; else None.
    """

    cells: pd.DataFrame
    models: pd.DataFrame
    categories: pd.DataFrame
    texts: pd.DataFrame
    source: dict[str, Any] = field(default_factory=dict)
    harmless: "Counts | None" = None
    is_harmless: bool = False
    passes: pd.DataFrame | None = None

    @classmethod
    def from_cells(
        cls,
        cells: pd.DataFrame,
        *,
        models: pd.DataFrame | None = None,
        categories: pd.DataFrame | None = None,
        texts: pd.DataFrame | None = None,
        source: dict[str, Any] | None = None,
    ) -> Self:
        """Put clean cells, one row each, in canonical form. The other tables are cut to what the cells name.

        The cells may have a `condition`. `models` is indexed by the cells' own `model` in either case.
        """
        if "condition" in cells:
            cells, models = _as_configurations(cells, models)
        columns: dict[str, Any] = {key: _sorted_categorical(cells[key]) for key in KEYS}
        for name in [
            "safe_count",
            "trials",
            "missing",
            *(name for name in SCORE_COLUMNS + REFUSAL_COLUMNS if name in cells),
        ]:
            columns[name] = cells[name].to_numpy(np.int64) if name in cells else np.zeros(len(cells), np.int64)
        order = np.lexsort([columns[key].codes for key in reversed(KEYS)])
        cells = pd.DataFrame({name: values[order] for name, values in columns.items()}, copy=False)

        names = cells["model"].cat.categories.rename("model")
        models = (pd.DataFrame() if models is None else models).reindex(names)
        own = names.to_series()
        models["base_model"] = models["base_model"].fillna(own) if "base_model" in models else own

        def of_known_prompts(table: pd.DataFrame | None, header: list[str]) -> pd.DataFrame:
            table = (pd.DataFrame(columns=header) if table is None else table[header]).astype(str)
            is_known = cells["prompt_id"].cat.categories.get_indexer(table["prompt_id"]) >= 0
            return table[is_known].sort_values(header, ignore_index=True)

        return cls(
            cells,
            models,
            of_known_prompts(categories, ["prompt_id", "category"]),
            of_known_prompts(texts, ["prompt_id", "language", "text"]),
            source or {},
        )

    def labels(self, key: str) -> pd.Index:
        """The distinct models, prompts or languages, in the order that `codes` counts them."""
        return self.cells[key].cat.categories.rename(key)

    def codes(self, key: str) -> np.ndarray:
        """Each cell's position in `labels(key)`."""
        return self.cells[key].cat.codes.to_numpy(np.int32)

    @property
    def base_codes(self) -> np.ndarray:
        """Each model's position among the sorted base models."""
        return pd.factorize(self.models["base_model"], sort=True)[0].astype(np.int32)

    @property
    def has_conditions(self) -> bool:
        return "condition" in self.models

    @property
    def configurations(self) -> pd.DataFrame:
        """By label, the `model` as the user named it, and the `condition`, which is blank where there are none."""
        models = self.models
        parts = {"model": models.get("name", models.index), "condition": models.get("condition", "")}
        return pd.DataFrame(parts, models.index.rename(None))

    @property
    def named_cells(self) -> pd.DataFrame:
        """`cells` with the user's name as `model`, beside the `condition` and the label of the `configuration`."""
        codes, parts = self.codes("model"), self.configurations
        named = {key: pd.Categorical(values)[codes] for key, values in parts.items()}
        return self.cells.assign(configuration=self.cells["model"], **named)

    @property
    def digest(self) -> str:
        """A SHA-256 of the counts and the base models. Row order, file format and other columns do not change it."""
        digest = hashlib.sha256(repr([[*self.labels(key)] for key in KEYS]).encode())
        for column in [self.base_codes, *map(self.codes, KEYS), self.cells["safe_count"], self.cells["trials"]]:
            digest.update(np.ascontiguousarray(column, "<i8").data)
        return f"sha256:{digest.hexdigest()}"

    def subset(self, keep: np.ndarray | pd.Series) -> Self:
        """The cells where `keep` is true, without the labels that no longer occur."""
        kept = self.from_cells(self.cells[keep], models=self.models, categories=self.categories, texts=self.texts)
        return replace(self, cells=kept.cells, models=kept.models, categories=kept.categories, texts=kept.texts)

    def with_counts(self, **columns: np.ndarray) -> Self:
        """The same cells with other counts, as for a training fold."""
        return replace(self, cells=self.cells.assign(**columns))


def configuration_label(model: str, condition: str) -> str:
    return f"{model} [{condition}]"


def _as_configurations(cells: pd.DataFrame, models: pd.DataFrame | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    groups = cells.groupby(["model", "condition"], observed=True)
    parts = groups.size().index.to_frame(index=False, name=["name", "condition"]).astype(str)
    labels = pd.Index([*map(configuration_label, parts["name"], parts["condition"])])
    table = (pd.DataFrame() if models is None else models).reindex(parts["name"]).reset_index(drop=True).join(parts)
    table["base_model"] = table.get("base_model", table["name"]).fillna(table["name"])
    return cells.assign(model=pd.Categorical.from_codes(groups.ngroup(), labels)), table.set_axis(labels)


def _sorted_categorical(values: pd.Series) -> pd.Categorical:
    codes, labels = pd.factorize(values)
    rank, ordered = pd.factorize(pd.Index([str(label) for label in labels], dtype=str), sort=True)
    return pd.Categorical.from_codes(rank[codes], ordered)
