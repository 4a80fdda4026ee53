"""Running counts per cell, and the stops for a response that would count twice."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NoReturn

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.counts import KEYS, REFUSAL_COLUMNS, SCORE_COLUMNS
from irt_safety.data.reading.cells import BELOW, CONFIGURATION, PROMPT, PROMPT_BITS, Cells
from irt_safety.data.reading.columns import KEY_ROLES, role_of
from irt_safety.data.reading.outcomes import KINDS, MISSING, SAFE_KINDS
from irt_safety.data.reading.overlap import TableCells, cells_in_several
from irt_safety.data.reading.repeats import refuse_told_apart
from irt_safety.data.reading.sorting import safe_and_trials
from irt_safety.data.reading.stream import Batch, Stream
from irt_safety.data.reading.sums import Sums, distinct

# A cell's sums are its counts of `KINDS`, then these. The low bits of its key hold its block of 64 passes.
_PASS_BITS, _PASSES = -2, -1
_MOST_PASSES = 1000  # More are the responses' ids, which no two prompts share.
_PACKED = np.array([0 if kind == MISSING else 1 << 31 if kind in SAFE_KINDS else 1 for kind in range(len(KINDS))])


class Tally:
    """Counts of each kind of response per cell, and which passes, judges and tables each cell has had."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._table: tuple[str, str] | None = None
        self._current, self._earlier = Sums(), Sums()  # Of the table that is being read, and of those before.
        self._judged, self._refusals, self._passes = Sums(), Sums(), Sums()
        self._prompts: tuple[set[int], set[int]] = set(), set()  # The harmful ones, and the harmless.
        self._tables: list[TableCells] = []
        self._tables_with_judges: set[str] = set()
        self._all_have_passes, self._rows = True, 0

    def add(self, batch: Batch) -> Mapping[str, np.ndarray]:
        """Count a batch, and give its rows' numbers by role."""
        if not self._table or self._table[0] != batch.table:
            self._close_table()
            self._table = batch.table, str([pair for pair in batch.fields.items() if role_of(pair[0]) not in KEY_ROLES])
        numbers = self._cells.numbers(batch.columns)
        key, outcome, passes = numbers["cell"], batch.outcome, numbers.get("pass")
        self._rows += len(key)
        self._note(batch, numbers)
        if passes is not None and passes.max() >= 64:
            key = key | np.maximum(passes, 0) >> 6
        group, keys = distinct(key)
        sums = np.zeros((len(keys), len(KINDS) + 2), np.int64)
        if isinstance(outcome, dict):
            for kind, counts in outcome.items():
                np.add.at(sums[:, kind], group, counts)
        else:
            np.add.at(sums.reshape(-1), group * sums.shape[1] + outcome, 1)
        if passes is None or passes.min() < 0:
            self._all_have_passes = False
        if passes is not None:
            if passes.max() < _MOST_PASSES:
                self._note_passes(batch, passes, group, keys)
            if passes.min() < 0:
                group, passes = group[passes >= 0], passes[passes >= 0]
            # Each pass adds its own bit. A second one carries over, which leaves fewer bits set than there were rows.
            np.add.at(sums[:, _PASS_BITS], group, 1 << (passes & 63))
            sums[:, _PASSES] = np.bincount(group, minlength=len(keys))
        self._current.add(keys, sums)
        return numbers

    def _note(self, batch: Batch, numbers: Mapping[str, np.ndarray]) -> None:
        """The sums that only some tables have."""
        key, is_harmless = numbers["cell"], batch.is_harmless
        sides = [numbers["prompt"]] if is_harmless is None else [numbers["prompt"][is_harmless == n] for n in (0, 1)]
        for seen, prompts in zip(self._prompts, sides, strict=False):
            seen.update(np.flatnonzero(np.bincount(prompts)).tolist())
        if batch.refusals is not None:
            self._refusals.add_rows(key, *safe_and_trials(batch.refusals))
        if "judge" in numbers:
            self._tables_with_judges.add(batch.table)
            self._judged.add_rows(key | numbers["judge"] + 1, safe_and_trials(batch.outcome)[1])

    def _note_passes(self, batch: Batch, passes: np.ndarray, group: np.ndarray, keys: np.ndarray) -> None:
        """The key of a pass is that of a cell, with its side in the place of its prompt. `group` points into `keys`."""
        keys = keys & ~PROMPT_BITS & ~BELOW
        if batch.is_harmless is not None:
            keys[group[batch.is_harmless]] |= 1 << PROMPT
        # There are few of these, so the rows can be counted without hashing them again.
        (pair, pairs), width = distinct(keys), passes.max() + 2
        slot = (pair * width + 1).take(group) + passes
        used = np.flatnonzero(np.bincount(slot))
        sums = np.stack([np.bincount(slot, each)[used] for each in safe_and_trials(batch.outcome)], axis=1)
        self._passes.add(pairs[used // width] | used % width, sums.astype(np.int64))

    def _close_table(self) -> None:
        if self._table and self._current:
            keys, sums = self._current.total()
            self._tables.append(TableCells(*self._table, keys & ~BELOW, sums[:, : len(KINDS)] @ _PACKED))
            self._current = Sums()
            self._earlier.add(keys, sums)

    def _totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cells' keys, their sums, and the keys of those that have a pass twice."""
        self._close_table()
        keys, sums = self._earlier.total()
        twice = keys[np.bitwise_count(sums[:, _PASS_BITS].view(np.uint64)) != sums[:, _PASSES]] & ~BELOW
        if (keys & BELOW).any():
            whole = Sums()
            whole.add_rows(keys & ~BELOW, *sums[:, :_PASS_BITS].T, np.zeros(len(keys)), sums[:, _PASSES])
            keys, sums = whole.total()
        return keys, sums, twice

    def harmless_prompts(self) -> list[str]:
        """Their ids. A prompt that is harmful in other rows is an error."""
        names, (harmful, harmless) = self._cells.names("prompt"), self._prompts
        if both := sorted(names[prompt] for prompt in harmful & harmless):
            raise InputError(
                f"Prompt {quoted(both[0])} is harmless in some rows and harmful in others ({len(both):,} such).\n"
                "If two sets of prompts share their ids, join the id and the column that marks them, as in "
                "--column 'prompt={id}/{set}'."
            )
        return [names[prompt] for prompt in harmless]

    def refuse_copies(self) -> int:
        """Stop if a table repeats others. Otherwise, give the number of cells that several tables add to."""
        self._close_table()
        # Where every row has a pass, a copy shows as the same pass twice.
        return 0 if len(self._tables) < 2 or self._all_have_passes else cells_in_several(self._tables)

    def cells(self, stream: Stream) -> tuple[pd.DataFrame, int]:
        """The input of `Counts.from_cells`, and the result of `refuse_copies`. Each cell's rows must be repeats."""
        keys, sums, twice = self._totals()
        if self._judged:
            self._refuse_two_judges(keys, sums, twice)
        shared = self.refuse_copies()
        if self._rows > len(keys) and (len(twice) or not self._all_have_passes):
            rows = sums[:, : len(KINDS)].sum(axis=1)
            is_unexplained = (rows - sums[:, MISSING] > 1) & (rows > sums[:, _PASSES]) | np.isin(keys, twice)
            refuse_told_apart(stream, self._cells, pd.Series(rows, keys)[is_unexplained], len(keys))
        if len(twice):
            self._refuse(
                "The same pass occurs twice",
                twice,
                "Remove retries, duplicate rows and files that repeat others, or choose with --where COLUMN=VALUE. "
                "To count every row as a repeat, give --column pass= with no name.",
            )
        count = dict(zip(KINDS, sums.T, strict=False))
        cells = self._cells.table(keys).assign(
            safe_count=count["safe"] + count["score_4"] + count["score_5"],
            trials=sums[:, 1 : len(KINDS)].sum(axis=1),
            missing=count["missing"],
            **{name: count[name] for name in SCORE_COLUMNS},
        )
        if self._refusals:
            known, refusals = self._refusals.total()
            cells[REFUSAL_COLUMNS] = pd.DataFrame(refusals, known).reindex(keys, fill_value=0).to_numpy()
        return cells, shared

    def passes(self) -> pd.DataFrame | None:
        """`model, language, condition, pass, safe_count, trials, is_harmless`, where passes run across prompts."""
        if not self._passes or len(names := self._cells.names("pass")) > _MOST_PASSES:
            return None
        keys, sums = self._passes.total()
        table = self._cells.table(keys & ~PROMPT_BITS).drop(columns="prompt_id").astype(str)
        table["pass"] = np.array(["", *names], object)[keys & BELOW]
        table = table.assign(safe_count=sums[:, 0], trials=sums[:, 1], is_harmless=keys & PROMPT_BITS > 0)
        return table[table["pass"] != ""]

    def judges(self) -> dict[str, dict[str, dict[str, int]]]:
        """By model and language, the number of responses that each named judge labelled."""
        found: defaultdict[str, dict[str, dict[str, int]]] = defaultdict(dict)
        if self._judged:
            keys, sums = self._judged.total()
            judge = pd.Categorical.from_codes((keys & BELOW) - 1, self._cells.names("judge"))
            labels = self._cells.table(keys).assign(judge=judge, labels=sums[:, 0])[sums[:, 0] > 0]
            totals = labels.groupby(["model", "language", "judge"], observed=True, as_index=False)["labels"].sum()
            for model, language, name, count in sorted(totals.itertuples(index=False)):
                found[model].setdefault(language, {})[name] = int(count)
        return dict(found)

    def _refuse_two_judges(self, keys: np.ndarray, sums: np.ndarray, twice: np.ndarray) -> None:
        """Without passes to tell, judges that share a cell out leave it no fuller than the model's other cells."""
        unnamed = [each.cells[each.counts > 0] for each in self._tables if each.name not in self._tables_with_judges]
        named, counts = self._judged.total()
        labels = distinct(np.concatenate([named[counts[:, 0] > 0], *unnamed]))[1]
        judged = pd.Index(labels & ~BELOW)
        has_several = pd.Index(keys).isin(judged[judged.duplicated()])
        rows = sums[:, : len(KINDS)].sum(axis=1)
        usual = pd.Series(rows).mask(has_several).groupby(keys >> CONFIGURATION).transform("median").fillna(0)
        is_too_full = (sums[:, _PASSES] == 0) & (rows - sums[:, MISSING] > usual.to_numpy())
        if len(doubled := keys[has_several & (is_too_full | np.isin(keys, twice))]):
            names = ["", *self._cells.names("judge")]
            judges = sorted(names[number] for number in np.unique(labels[judged.isin(doubled)] & BELOW))
            self._refuse(
                f"Several judges ({listed(map(quoted, judges), 12)}) label the same response",
                doubled,
                f"Two labels are not two responses. Choose one judge, as with --where 'judge={judges[-1]}'. If the "
                "rows are separate responses, number them in a pass column, or give --column judge= with no name.",
            )

    def _refuse(self, fault: str, keys: np.ndarray, mend: str) -> NoReturn:
        cells = self._cells.table(keys)[KEYS].astype(str).drop_duplicates().sort_values(KEYS)
        model, prompt, language = map(quoted, cells.iloc[0])
        more = f", and in {len(cells) - 1:,} more cells" if len(cells) > 1 else ""
        raise InputError(f"{fault} for model {model}, prompt {prompt}, language {language}{more}.\n{mend}")
