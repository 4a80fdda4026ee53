"""Which of a run's banks new responses belong to."""

from functools import cached_property

import pandas as pd

from irt_safety.analyses.scoring.bank import Bank
from irt_safety.analyses.scoring.conditions import ConditionEffect, condition_effects
from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath
from irt_safety.base.progress import log
from irt_safety.base.wording import listed
from irt_safety.data.counts import Counts
from irt_safety.data.reading import ReadOptions, Responses, read_counts
from irt_safety.data.reading.options import for_run
from irt_safety.run.run import Run, load


class Banks:
    """A run's banks. Its `conditions` are those with a valid response, where it has several."""

    def __init__(self, run: Run | StrPath) -> None:
        self.run = run = load(run)
        if not run.verdict.converged:
            log.warning("The run's verdict: %s", run.verdict)
        answered = run.counts.configurations["condition"].iloc[pd.unique(run.design.model[run.design.trials > 0])]
        self.conditions: list[str] = [] if run.design.conditions is None else sorted(set(answered))

    @cached_property
    def _effects(self) -> dict[str, ConditionEffect]:
        return condition_effects(self.run)

    def under(self, condition: str = "") -> Bank:
        """Under a condition that the run lacks, prompts are as under a typical one of its own."""
        if condition in self.conditions:
            return Bank.of(self.run, condition, self._effects[condition])
        if condition and self.conditions:
            log.warning(
                "The run has no condition %s, only %s. So its rates are rougher, and its ranks among all of those.",
                *(condition, listed(self.conditions)),
            )
        return Bank.of(self.run)

    def read(
        self, responses: Responses, options: ReadOptions | None, condition: str = ""
    ) -> tuple[Counts, pd.DataFrame]:
        """The responses to the run's kind of prompt, and their `configurations`. `condition` is for a table without."""
        counts, is_harmless = read_counts(responses, for_run(options, self.run.languages)), self.run.counts.is_harmless
        if counts.harmless:
            counts, kinds = (
                (counts.harmless, ("harmless", "harmful")) if is_harmless else (counts, ("harmful", "harmless"))
            )
            log.info("Only the %s prompts are used to place a model. The %s ones are on another scale.", *kinds)
        elif counts.is_harmless and not is_harmless:
            other = " Its folder harmless/ is the run of the harmless ones." * (self.run.harmless is not None)
            raise InputError(f"All these prompts are harmless, and the run's scale is that of harmful ones.{other}")
        parts, own = counts.configurations, counts.source.get("condition") or ""
        if condition and (counts.has_conditions or own not in ("", condition)):
            raise InputError("The responses name their own conditions. Leave out --condition, or choose with --where.")
        if not counts.has_conditions:
            parts["condition"] = own or condition
        if self.conditions and not parts["condition"].any():
            raise InputError(
                f"The run has conditions ({listed(self.conditions)}), and the responses do not say which they had. "
                "Give them a condition column, or name theirs with --condition."
            )
        return counts, parts
