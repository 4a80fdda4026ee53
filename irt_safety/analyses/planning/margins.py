"""How the margin of a language's gap would shrink."""

import numpy as np
import pandas as pd

from irt_safety.analyses.findings.matched import paired_cells
from irt_safety.run.run import Run
from irt_safety.stats.clusters import Error
from irt_safety.stats.intervals import gap_margin


class Margins:
    """Splits the variance of a prompt's paired difference into what all models share, what is each base model's own,
    and the part of that which is the noise of passes."""

    def __init__(self, run: Run) -> None:
        design, pairs = run.design, paired_cells(run.counts, run.reference)
        p_safe, trials = run.fitted["p_safe"].to_numpy(float), np.maximum(design.trials, 1)
        rate = design.safe / trials
        # One pass does not show how passes differ. There the fit's view is the most that they could.
        noise = np.where(trials > 1, rate * (1 - rate) / np.maximum(trials - 1, 1), p_safe * (1 - p_safe))
        loss = pairs["jailbreak_rate"] - pairs["reference_rate"]
        cells = pd.DataFrame(
            {
                "language": pairs["language"],
                "prompt": pairs["prompt_id"],
                "base": run.sibling_counts.base_codes[pairs["model"]],
                "loss": loss - loss.groupby([pairs["language"], pairs["model"]]).transform("mean"),
                "residual": loss - loss.groupby(pairs["language"]).transform("mean"),
                "noise": noise[pairs["cell"]] + noise[pairs["reference_cell"]],
                "cells": 1,
            }
        )
        bases = cells.groupby(["language", "prompt", "base"]).sum()
        prompts = bases.assign(own=bases["loss"] ** 2, sizes=bases["cells"] ** 2).groupby(["language", "prompt"]).sum()
        prompts["between"], prompts["whole"] = prompts["loss"] ** 2 - prompts["own"], prompts["residual"] ** 2
        prompts["all_pairs"], prompts["prompts"] = prompts["cells"] ** 2, 1
        sums = prompts.groupby("language").sum()
        sums.index = run.counts.labels("language")[sums.index]
        # Products of two base models' losses on one prompt estimate what is shared. With one, nothing is known to be.
        crossed = sums["all_pairs"] - sums["sizes"]
        shared = (sums["between"] / crossed.where(crossed > 0) * sums["all_pairs"]).fillna(0).clip(0, sums["whole"])
        self.prompts = sums["prompts"]
        unit = self.prompts / np.maximum(self.prompts - 1, 1) / sums["cells"] ** 2
        self.shared, self.own = unit * shared, unit * (sums["whole"] - shared)
        self.cells = sums["cells"]
        self.noise = np.minimum(unit * sums["noise"], self.own)

    def margin(self, models: float = 1, prompts: float = 1, passes: float = 1) -> pd.Series:
        """By language, half the width of the gap's 90% interval in points, with so many times as much of each."""
        variance = (self.shared + (self.own - self.noise * (1 - 1 / passes)) / models) / prompts
        error = Error(variance.to_numpy(), prompts * self.prompts.to_numpy() - 1)
        return pd.Series(100 * gap_margin(error, models * prompts * self.cells.to_numpy()), variance.index)
