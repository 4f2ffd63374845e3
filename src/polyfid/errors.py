"""What polyfid raises and warns."""


class PolyfidError(ValueError):
    """Bad input. The message names the file, line or argument, and the remedy; the command line exits 2 with it."""


class PolyfidWarning(UserWarning):
    """The result stands, but there is a reason to trust it less."""
