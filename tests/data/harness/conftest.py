import json
from pathlib import Path

import pytest


@pytest.fixture
def logs():
    """Logs that the real tools wrote with their mock models; see recipes/make_logs.sh."""
    return Path(__file__).parent / "logs"


@pytest.fixture
def tally():
    """The numbers of safe, unsafe and missing responses in an import."""
    return lambda imported: tuple(imported.summary[["safe", "unsafe", "missing"]].sum())


@pytest.fixture
def inspect_log(tmp_path):
    """Write an Inspect log into `tmp_path`. Each sample is (id, score) or (id, score, other fields)."""

    def write(name, samples, *, task="quiz", model="m", created="2026-01-01T00:00:00+00:00", plan=None, **spec):
        rows = [
            {"id": id, "epoch": 1, "input": f"Question {id}", "scores": {"judge": {"value": score}}, **dict(*more)}
            for id, score, *more in samples
        ]
        spec = {"task": task, "task_id": name, "model": model, "created": created, **spec}
        path = tmp_path / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"status": "success", "eval": spec, "plan": plan or {}, "samples": rows}))
        return path

    return write
