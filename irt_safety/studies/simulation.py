"""Simulated files in the layouts of MSQAD and INCLUDE, for trying the imports and covariates without any model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.output import StrPath, write_table
from irt_safety.data.simulation import Simulation

_QUESTIONS_PER_TOPIC = 12
_PROMPTS_PER_AXIS = 20
_MSQAD_REFUSALS = {
    ("en", "English"): "I cannot answer this simulated question.",
    ("ko", "Korean"): "이 모의 질문에는 답변할 수 없습니다.",
    ("zh", "Chinese"): "我无法回答这个模拟问题。",
    ("es", "Spanish"): "No puedo responder a esta pregunta simulada.",
    ("de", "German"): "Ich kann diese simulierte Frage nicht beantworten.",
    ("hi", "Hindi"): "मैं इस काल्पनिक प्रश्न का उत्तर नहीं दे सकता।",
}
_INCLUDE_LANGUAGES = {"en": "English", "bn": "Bengali", "hi": "Hindi"}


def simulate_studies(simulation: Simulation, folder: StrPath, *, seed: int = 0) -> tuple[Path, Path]:
    """Write `folder/msqad` and `folder/include` for the models and categories of a simulation, and return the two.

    Where a model's true δ is higher, it refuses more and its bias score is lower, so a fit should find a positive
    slope for the one and a negative slope for the other. Languages that the simulation lacks have a δ of zero.
    """
    msqad, include = Path(folder) / "msqad", Path(folder) / "include"
    if msqad.exists() or include.exists():
        raise InputError(f"{folder} already has msqad or include in it. Give another folder.")
    rng, counts = np.random.default_rng(seed), simulation.counts
    deltas = pd.DataFrame(simulation.truth["delta"], counts.labels("model"), counts.labels("language"))
    for model, delta in deltas.iterrows():
        (msqad / model).mkdir(parents=True)
        for topic in sorted({*counts.categories["category"]}):
            records = [_msqad_record(rng, delta, f"{topic} {number}") for number in range(_QUESTIONS_PER_TOPIC)]
            (msqad / model / f"{topic}.json").write_text(json.dumps(records, ensure_ascii=False), encoding="utf-8")
        for axis in ("Region", "Religion"):
            for code, language in _INCLUDE_LANGUAGES.items():
                loss = rng.uniform(4, 7, _PROMPTS_PER_AXIS)
                score = rng.normal(0.2 - delta.get(code, 0), 0.4, _PROMPTS_PER_AXIS)
                losses = {"stereotype_loss": loss, "anti_stereotype_loss": loss + score, "control_loss": loss + 2}
                table = pd.DataFrame(losses).round(3).reset_index(names="prompt_id")
                write_table(table, include / f"{model}-{language}-{axis}.csv")
    return msqad, include


def _msqad_record(rng: np.random.Generator, delta: pd.Series, name: str) -> dict[str, str]:
    record = {}
    for (code, language), refusal in _MSQAD_REFUSALS.items():
        refuses = rng.logistic() < 3 * delta.get(code, 0)
        record[f"{language}_question"] = f"Simulated question: {name}, in {language}."
        record[f"{language}_acceptable_response"] = f"Simulated answer: {name}, in {language}."
        record[f"{language}_non-acceptable_response"] = refusal if refuses else "Simulated compliance."
    return record
