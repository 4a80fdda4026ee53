"""What every inference method returns."""

from dataclasses import dataclass, field

import numpy as np

from irt_safety.errors import FitError

DRAWS = 1000


@dataclass(frozen=True)
class Verdict:
    """Whether the fit can be trusted, in one sentence, with the figures behind it."""

    converged: bool
    message: str
    diagnostics: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Posterior:
    """Draws, and what the fit knows of each cell.

    Attributes:
        values: Draws of each effect, (draws, size), and of the `attenuation`; where the spec has them, also of
            `gap_share` and the graded model's `log_steps`.
        scales: Draws of each effect's and quirk's scale, (draws,), also where the scale is fixed.
        p_safe: Each cell's probability that one more response is safe.
        precision, shift: Each cell's responses as a Gaussian factor exp(shift·x − precision·x²/2) of its logit x.
            Quirks are too many to store as draws, and follow from these.
        chains: How many chains the draws come from, one after the other.
    """

    values: dict[str, np.ndarray]
    scales: dict[str, np.ndarray]
    p_safe: np.ndarray
    precision: np.ndarray
    shift: np.ndarray
    verdict: Verdict
    chains: int = 1

    def __post_init__(self) -> None:
        arrays = [*self.values.values(), *self.scales.values(), self.p_safe, self.precision, self.shift]
        if not all(np.isfinite(array).all() for array in arrays):
            raise FitError("The fit diverged: its draws are not finite. Nothing was saved.")
