"""Self-contained HTML pages. They hold no statistics. Calling this package calls `run_page.report`."""

import sys
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    # Importing the package takes over the name `irt_safety.report`, which is also the public function's.
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        from irt_safety.report.run_page import report

        return report(*arguments, **options)


sys.modules[__name__].__class__ = _CallablePackage
