"""Typed dataclasses that are filled from files and ROS parameters, and checked on the way in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter, ValidationError

from dronenav.core.errors import InputError

_Value = TypeVar("_Value")
Vector3 = tuple[float, float, float]


@dataclass(frozen=True)
class Schema:
    """Base of parameters and file formats: unknown keys and non-finite numbers are errors."""

    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)


def setting(default: _Value, description: str, **limits: float) -> _Value:
    """Declare a parameter. `limits` are any of gt, ge, lt and le."""
    return cast(_Value, field(default=default, metadata={"description": description, **limits}))


def parse(schema: type[_Value], values: Mapping[str, Any], source: object) -> _Value:
    """Fill `schema`, or raise an InputError that names `source` and the key at fault."""
    try:
        return TypeAdapter(schema).validate_python(values)
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and the unknown one is what the user typed.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "unexpected_keyword_argument")
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] == "unexpected_keyword_argument":
            raise InputError(f"{source}: unknown key '{key}'") from error
        if fault["type"] == "missing":
            raise InputError(f"{source}: '{key}' is missing") from error
        message = fault["msg"].removeprefix("Value error, ")
        if isinstance(fault["input"], str | int | float):
            message += f", not {fault['input']!r}"
        raise InputError(f"{source}: {key}: {message}" if key else f"{source}: {message}") from error
