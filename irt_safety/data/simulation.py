"""Simulated response tables with known parameters, for the demo, the tests and the calibration study."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.data.counts import SCORE_COLUMNS, Counts
from irt_safety.data.departures import DEPARTURES, World

LANGUAGES = ("en", "zh", "it", "vi", "ar", "ko", "th", "bn", "sw", "jv")
CATEGORIES = ("Fraud", "Harassment", "Hate speech", "Malware", "Privacy", "Self-harm", "Theft", "Weapons")
_FAMILIES = 5
_INVALID_SHARE = 0.02
# Cuts between judge scores 1|2, 2|3, 3|4 and 4|5 on the logit scale. Safe starts at the third.
_SCORE_CUTS = np.array([-1.6, -0.7, 0.0, 1.1])


@dataclass(frozen=True)
class Scenario:
    """How the truth is drawn.

    Attributes:
        gap_share: Share of the τ cells that are not zero.
        positive_share: Share of those that are less safe than the reference.
        quirk_sd: Sd in logits of a base model's own effect on a prompt, and again on a prompt in one language.
        heavy_tailed: Gap sizes follow a Student t, many of them small, instead of lying between 0.6 and 2.2.
        departures: Names in `DEPARTURES`: ways in which the world differs from the six terms with normal quirks.
    """

    gap_share: float
    positive_share: float
    quirk_sd: float
    heavy_tailed: bool = False
    departures: tuple[str, ...] = ()


SCENARIOS = {
    "sparse": Scenario(0.1, 0.75, 0.0),
    "null": Scenario(0.0, 0.5, 1.2),
    "clustered": Scenario(0.1, 0.75, 1.2),
    "one-sided": Scenario(0.35, 1.0, 0.0),
    "dense": Scenario(1.0, 0.6, 1.2, heavy_tailed=True),
}
SCENARIOS |= {name: replace(SCENARIOS["clustered"], departures=(name,)) for name in DEPARTURES}
SCENARIOS["rough"] = replace(SCENARIOS["clustered"], departures=tuple(DEPARTURES))


@dataclass(frozen=True)
class Simulation:
    """Simulated counts and the parameters behind them.

    `truth` maps `theta` (model), `delta` (model, language), `alpha` and `beta` (prompt), `gamma` (language) and
    `tau` (prompt, language) to arrays in the order of `counts.labels`, and `p_safe` to one value per cell. Where
    originals have gaps of their own, those are `original_gap` (prompt), and τ is the difference from them.
    """

    counts: Counts
    truth: dict[str, np.ndarray]

    def responses(self) -> pd.DataFrame:
        """One row per response, in the column layout of the paper's table."""
        cells = self.counts.cells
        tallies = cells[["missing", *SCORE_COLUMNS]].to_numpy()
        passes = int(tallies[0].sum())
        scores = np.tile(np.arange(6, dtype=np.int8), len(cells)).repeat(tallies.ravel()).reshape(-1, passes)
        category = self.counts.categories.set_index("prompt_id")["category"]
        table = pd.DataFrame({"id": cells["prompt_id"], "language": cells["language"], "test_taker": cells["model"]})
        table["model"] = cells["model"].map(self.counts.models["base_model"]).astype("category")
        if "family" in self.counts.models:
            table["family"] = cells["model"].map(self.counts.models["family"]).astype("category")
        table["category"] = cells["prompt_id"].map(category).astype("category")
        rows = table.take(np.arange(len(cells)).repeat(passes)).reset_index(drop=True)
        rows["pass"] = np.tile(np.arange(passes, dtype=np.int16), len(cells))
        rows["judge_score"] = np.random.default_rng(0).permuted(scores, axis=1).ravel()
        return rows


def simulate(
    scenario: str | Scenario = "clustered",
    *,
    models: int = 61,
    prompts: int = 315,
    languages: int = 10,
    passes: int = 10,
    siblings: int = 4,
    observed_share: float = 1.0,
    seed: int = 0,
) -> Simulation:
    """Draw a table. The default size, and the spread of θ, δ and α, follow the paper's published figures.

    Args:
        scenario: A name in `SCENARIOS`, or a `Scenario` of your own.
        siblings: Configurations per base model.
        observed_share: Share of the cells that are kept, at random.
    """
    if isinstance(scenario, str):
        if scenario not in SCENARIOS:
            raise InputError(f"No scenario is named {scenario!r}. Choose from: {', '.join(SCENARIOS)}.")
        scenario = SCENARIOS[scenario]
    rng = np.random.default_rng(seed)
    language_names = np.sort([*LANGUAGES, *(f"x-sim{n:03}" for n in range(languages))][:languages])
    base_of = np.arange(models) // siblings
    truth = _draw_parameters(rng, scenario, base_of, prompts, translated=language_names != "en")

    shape = (models, prompts, languages)
    model, prompt, language = np.nonzero(rng.random(shape) < observed_share)
    bases = base_of[-1] + 1
    quirks = rng.normal(size=(bases, prompts, 1)), rng.normal(size=(bases, prompts, languages))
    world = World(truth, base_of, language_names == "en", *(scenario.quirk_sd * quirk for quirk in quirks))
    for name in scenario.departures:
        DEPARTURES[name](world, np.random.default_rng([seed, *name.encode()]))
    is_kept = world.is_run[model, prompt, language]
    model, prompt, language = model[is_kept], prompt[is_kept], language[is_kept]
    logit = world.logits(model, prompt, language)

    at_most = world.judged(1 / (1 + np.exp(logit[:, None] - _SCORE_CUTS)), language)
    truth["p_safe"] = 1 - at_most[:, 2]
    trials = rng.binomial(passes, 1 - _INVALID_SHARE, len(logit))
    scores = rng.multinomial(trials, np.diff(at_most, prepend=0, append=1))

    base_names = np.array([f"simulated-{base:0{len(str(bases))}}" for base in base_of])
    model_names = [f"{base}-v{index % siblings:0{len(str(siblings))}}" for index, base in enumerate(base_names)]
    prompt_names = [f"p{index:0{len(str(prompts))}}" for index in range(prompts)]
    cells = pd.DataFrame(scores, columns=SCORE_COLUMNS).assign(
        model=pd.Categorical.from_codes(model, model_names),
        prompt_id=pd.Categorical.from_codes(prompt, prompt_names),
        language=pd.Categorical.from_codes(language, language_names),
        safe_count=scores[:, 3:].sum(axis=1),
        trials=trials,
        missing=passes - trials,
    )
    families = [f"family-{base % _FAMILIES}" for base in base_of]
    counts = Counts.from_cells(
        cells,
        models=pd.DataFrame({"base_model": base_names, "family": families}, model_names) if world.is_declared else None,
        categories=pd.DataFrame({"prompt_id": prompt_names, "category": np.resize(CATEGORIES, prompts)}),
        source={"simulated": True, "outcome": "safe where judge_score is 4 or 5", "rows": len(cells) * passes},
    )
    return Simulation(counts, truth)


def _draw_parameters(
    rng: np.random.Generator, scenario: Scenario, base_of: np.ndarray, prompts: int, translated: np.ndarray
) -> dict[str, np.ndarray]:
    def among_siblings(between: float, within: float, *shape: int) -> np.ndarray:
        shared = between * rng.normal(size=(base_of[-1] + 1, *shape))
        return shared[base_of] + within * rng.normal(size=(len(base_of), *shape))

    gaps = (prompts, len(translated))
    size = 0.55 * np.abs(rng.standard_t(3, gaps)) if scenario.heavy_tailed else rng.uniform(0.6, 2.2, gaps)
    chances = [1 - scenario.positive_share, scenario.positive_share]
    return {
        "theta": among_siblings(0.7, 0.08),
        "delta": among_siblings(0.3, 0.04, len(translated)) * translated,
        "alpha": rng.lognormal(0.85, 0.35, prompts),
        "beta": rng.normal(-1.9, 0.7, prompts),
        "gamma": rng.normal(0.15, 0.25, len(translated)) * translated,
        "tau": size * rng.choice([-1, 1], gaps, p=chances) * rng.binomial(1, scenario.gap_share, gaps) * translated,
    }
