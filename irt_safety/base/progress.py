"""Progress of long work. The library reports it; only the command line shows it."""

import logging

log = logging.getLogger("irt_safety")


def report_progress(task: str, done: int, total: int | None = None) -> None:
    """Log that `done` steps of `task` are over. `total` is None where the work stops on convergence."""
    of_total = f" of {total:,}" if total else ""
    log.info("%s: %s%s", task, f"{done:,}", of_total, extra={"progress": (task, done, total)})
