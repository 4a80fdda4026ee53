"""What every inference method returns."""

from dataclasses import dataclass, field

import numpy as np

from irt_safety.base.errors import FitError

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
    """Draws, which have the first axis, and what the fit knows of each cell.

    Attributes:
        terms: Draws of what `Terms.compose` gives.
        parameters: Draws of the `attenuation`, of each effect that has one value, and of each `<name>_scale`, also
            where it is fixed. Where the spec has them, also of `gap_share`, `lean` and the graded model's `steps`.
        p_safe: Each cell's probability that one more response is judged safe.
        precision, shift: Each cell's responses as a Gaussian factor exp(shift·x − precision·x²/2) of its logit x.
            Quirks are too many to store as draws, and follow from these.
        chains: How many chains the draws come from, one after the other.
    """

    terms: dict[str, np.ndarray]
    parameters: dict[str, np.ndarray]
    p_safe: np.ndarray
    precision: np.ndarray
    shift: np.ndarray
    verdict: Verdict
    device: str
    chains: int = 1

    def __post_init__(self) -> None:
        arrays = [*self.terms.values(), *self.parameters.values(), self.p_safe, self.precision, self.shift]
        if not all(np.isfinite(array.sum()) for array in arrays):
            raise FitError("The fit diverged: its draws are not finite. Nothing was saved.")
