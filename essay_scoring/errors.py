"""The error that a user can mend."""

from collections.abc import Iterable


class InputError(Exception):
    """Shown as a message, with exit status 2 and no traceback."""


def some(items: Iterable[object], limit: int = 8) -> str:
    """List items in a message, cutting a long list short."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
