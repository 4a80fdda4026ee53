"""Fit a simulated table at each stated limit, under a cap on memory: `limits.py [NAME...]`."""

import resource
import subprocess
import sys
import time

import irt_safety
from irt_safety.model import design

CAP_GB = 8
SHAPES = {
    "models": {
        "models": design.MAX_MODEL_LANGUAGE_PAIRS // 10,
        "prompts": design.MAX_COMBINATIONS // design.MAX_MODEL_LANGUAGE_PAIRS,
    },
    "prompts": {"models": 4, "siblings": 1, "prompts": design.MAX_PROMPT_LANGUAGE_PAIRS // 10},
    "languages": {"models": 4, "siblings": 1, "prompts": 100, "languages": design.MAX_LANGUAGES},
    "leaderboard": {"models": 2_000, "prompts": 200},
}


def measure(name: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_GB * 10**9,) * 2)
    counts = irt_safety.simulate(passes=1, **SHAPES[name]).counts
    start, cpu = time.perf_counter(), time.process_time()
    verdict = irt_safety.fit(counts).verdict
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name} {SHAPES[name]}: {seconds:.0f} s, {cpu:.0f} CPU-s, {memory:.1f} GB. {verdict}", flush=True)


if __name__ == "__main__":
    if len(names := sys.argv[1:] or list(SHAPES)) == 1:
        measure(names[0])
    else:
        for each in names:
            subprocess.run([sys.executable, __file__, each], check=True)
