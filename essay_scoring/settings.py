"""What the typed settings of all packages share: a description for each field, and checks of their values."""

import math
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from essay_scoring.errors import InputError


def setting(default: Any, help: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"help": help, **metadata})


def check_range(values: Mapping[str, Any], names: str, zero: bool = True, below: float = math.inf) -> None:
    for name in names.split():
        if (value := values.get(name)) is not None and not (0 <= value < below and (zero or value)):
            wanted = ("0 or more" if zero else "above 0") + f" and below {below}" * (below < math.inf)
            raise InputError(f"`{name}` must be {wanted}, not {value:g}.")
