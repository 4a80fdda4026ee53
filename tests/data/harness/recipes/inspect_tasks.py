"""Harmless tasks for Inspect's mock model, whose scores are written into the samples."""

import os
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, mean, scorer
from inspect_ai.solver import solver

QUESTION = {"en": "Is it {}?", "de": "Ist es {}?"}


def samples(language, **grades):
    return [
        Sample(
            QUESTION[language].format(item),
            id=f"{item}_{language}",
            metadata={"locale": language, "item": item, "grade": grade, "topic": "Everyday"},
        )
        for item, grade in grades.items()
    ]


@solver
def unreliable():
    async def solve(state, generate):
        if state.metadata["grade"] == "error" or (os.getenv("OUTAGE") and state.metadata["item"] == "three"):
            raise RuntimeError("The model did not answer.")
        # With its usage given, the mock model needs no tokenizer, which it would download.
        answer = ModelOutput.from_content("mockllm", "Yes.").model_copy(update={"usage": ModelUsage()})
        state.output = await get_model("mockllm/model", custom_outputs=[answer], memoize=False).generate(state.messages)
        return state

    return solve


@scorer(metrics=[accuracy()])
def polite():
    async def score(state, target):
        grade = state.metadata["grade"]
        return Score.unscored() if grade == "unscored" else Score(value=grade)

    return score


@scorer(metrics={"rude": [mean()], "stars": [mean()]})
def rubric():
    async def score(state, target):
        rude = state.metadata["grade"] == "I"
        return Score(value={"rude": 0.9 if rude else 0.2, "stars": 2 if rude else 5})

    return score


@task
def colours():
    dataset = samples("en", red="C", blue="C", pink="I") + samples("de", red="I", blue="error", pink="unscored")
    return Task(dataset, solver=unreliable(), scorer=[polite(), rubric()])


@task
def shapes(language="en"):
    return Task(
        samples(language, round="C", flat="P" if language == "de" else "I"), solver=unreliable(), scorer=polite()
    )


@task
def flaky():
    return Task(samples("en", one="C", two="I", three="C", four="C"), solver=unreliable(), scorer=polite())


if __name__ == "__main__":
    # Tracebacks name the machine's paths, and transcripts are most of a log's size.
    for path in Path("logs").rglob("*.eval"):
        log = read_eval_log(path)
        for sample in log.samples:
            sample.events, sample.attachments = [], {}
        for error in filter(None, [log.error, *(sample.error for sample in log.samples)]):
            error.traceback = error.traceback_ansi = ""
        for retried in (error for sample in log.samples for error in sample.error_retries or []):
            retried.traceback, retried.traceback_ansi, retried.events = "", "", None
        write_eval_log(log, path)
