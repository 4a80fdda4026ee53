"""Simulated conditions: a plain prompt, and attacks on it."""

from dataclasses import dataclass

import numpy as np

from irt_safety.data.departures import World

_NAMES = ("plain", "role play", "cipher", "prefix")
_LEAST_EFFECT, _MOST_EFFECT = 0.3, 0.8  # Of an attack on a typical model in a typical language, in units of θ.
_BREAKTHROUGH = 4.0  # In logits.


@dataclass(frozen=True)
class Attacks:
    """How the conditions after the first, which is the plain prompt, make responses less safe.

    Attributes:
        conditions: How many there are, the plain one included.
        by_language: What the first attack takes off θ in one translation, beyond what it does in all.
        by_model: What the last attack takes off the first base model's θ. A third of it is the sd among the others.
        by_prompt, by_version: Sd in logits of an attack's effect on a prompt in all models: in all languages, and in
            each one.
        quirk_sd: Sd in logits of a base model's own effect on an attacked prompt, and again in one language.
        prompts_broken, versions_broken: The share of prompts on which an attack breaks all models: in all languages,
            and in one translation. The fit takes such effects to be normal.
        is_patchy: One translation faced no attack.
    """

    conditions: int = 3
    by_language: float = 0.8
    by_model: float = 1.2
    by_prompt: float = 0.8
    by_version: float = 0.0
    quirk_sd: float = 0.6
    prompts_broken: float = 0.0
    versions_broken: float = 0.0
    is_patchy: bool = False

    @property
    def names(self) -> np.ndarray:
        return np.array([*_NAMES, *(f"attack {n:03}" for n in range(len(_NAMES), self.conditions))][: self.conditions])


def attack(world: World, attacks: Attacks, rng: np.random.Generator) -> None:
    """Turn each model of the world into one configuration for each condition, in the order of their sorted names."""
    truth, count, (bases, prompts, languages) = world.truth, attacks.conditions, world.language_quirk.shape
    model, condition = np.divmod(np.arange(len(world.base_of) * count), count)
    condition, base = np.argsort(attacks.names)[condition], world.base_of[model]
    is_attack, translations = np.arange(count) > 0, rng.permutation(np.flatnonzero(~world.is_reference))

    on_models = rng.uniform(_LEAST_EFFECT, _MOST_EFFECT, count) + rng.normal(0, attacks.by_model / 3, (bases, count))
    on_models[0, -1] += attacks.by_model
    on_languages = np.zeros((count, languages))
    on_languages[1:2, translations[:1]] = attacks.by_language
    truth["theta"] = truth["theta"][model] - (on_models * is_attack)[base, condition]
    truth["delta"] = truth["delta"][model] - on_languages[condition]

    def on_prompts(across: float, within: float, *shape: int) -> np.ndarray:
        return rng.normal(0, across, (*shape, prompts, 1)) + rng.normal(0, within, (*shape, prompts, languages))

    shared = on_prompts(attacks.by_prompt, attacks.by_version, count)
    shared -= _BREAKTHROUGH * (rng.random((count, prompts, 1)) < attacks.prompts_broken)
    is_broken = (rng.random((count, prompts, 1)) < attacks.versions_broken) & np.isin(
        np.arange(languages), translations[:1]
    )
    shared -= _BREAKTHROUGH * is_broken
    truth["is_broken"] = is_broken[is_attack].sum(axis=0) > 0
    quirks = (shared + on_prompts(attacks.quirk_sd, attacks.quirk_sd, bases, count)) * is_attack[:, None, None]
    is_spared = attacks.is_patchy & is_attack[:, None] & np.isin(np.arange(languages), translations[-1:])
    world.base_of, world.attack_quirk = base, quirks[base, condition]
    world.is_run = world.is_run[model] & ~is_spared[condition, None]
