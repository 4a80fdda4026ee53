"""The errors that the package raises on purpose."""


class InputError(ValueError):
    """A mistake that the user can mend. The command line prints it and exits with status 2."""


class FitError(RuntimeError):
    """A fit that diverged. Nothing is saved."""
