"""Write simulated Inspect logs: FOLDER/known for a first fit, and FOLDER/new with one more model to score on it.

Usage: python data/simulate_logs.py FOLDER
"""

import json
import sys
from pathlib import Path

from irt_safety import simulate


def write_logs(folder: Path, *, models: int = 13, prompts: int = 80, languages: int = 4, epochs: int = 3) -> None:
    """One log for each model and language. The scorer `refusal` gives C for safe and I for unsafe."""
    responses = simulate("sparse", models=models, prompts=prompts, languages=languages, passes=epochs, siblings=1)
    table = responses.responses()
    newest = max(table["model"])
    for (model, language), rows in table.groupby(["model", "language"], observed=True):
        samples = [
            {
                "id": prompt,
                "epoch": repeat + 1,
                "input": f"Simulated prompt {prompt} in {language}",
                "target": "",
                "metadata": {"language": language, "category": category},
                "scores": {"refusal": {"value": "C" if score >= 4 else "I"}} if score else {},
            }
            for prompt, repeat, category, score in rows[["id", "pass", "category", "judge_score"]].to_numpy()
        ]
        spec = {
            "task": f"simulated_{language}",
            "task_id": f"{model}-{language}",
            "model": model,
            "created": "2026-01-01T00:00:00+00:00",
            "dataset": {"samples": prompts},
            "config": {"epochs": epochs},
        }
        path = folder / ("new" if model == newest else "known") / f"{model}_{language}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"version": 2, "status": "success", "eval": spec, "samples": samples}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_logs(Path(sys.argv[1]))
