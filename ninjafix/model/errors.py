"""The errors that reach the user as a message instead of a traceback."""


class NinjafixError(Exception):
    """Bad usage or bad input. `tip` is the next thing to try."""

    def __init__(self, message: str, tip: str = "") -> None:
        super().__init__(message)
        self.tip = tip


class PolicyError(NinjafixError):
    """A policy value or file that cannot be used."""


class ManifestError(NinjafixError):
    """A manifest that ninja would reject, or that cannot be edited safely."""


class StoreError(NinjafixError):
    """A backup folder that is damaged, or from a newer release."""


class PackageError(NinjafixError):
    """An installed package or a wheel that cannot be read or replaced."""


class UnfitError(NinjafixError):
    """A wheel or source that cannot take a package's place. The message is the reason."""


class DownloadError(NinjafixError):
    """A package index or channel that cannot be reached, or a damaged download."""


class LockError(NinjafixError):
    """A build's lock that cannot be taken."""


class InUseError(NinjafixError):
    def __init__(self, path: object) -> None:
        tip = "Nothing was changed. Close each Python that has imported it, and try again."
        super().__init__(f"a running program has loaded {path}, so it cannot be replaced", tip)


def describe(error: BaseException) -> str:
    """Return a one-line message that names the file and the cause."""
    if isinstance(error, OSError) and error.strerror:
        name = error.filename2 or error.filename
        return f"{name}: {error.strerror}" if name else error.strerror
    return str(error)
