"""Turns Python's values into libphase's: JSON, durations and options."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from os import PathLike, fspath
from typing import Any

from ._worker import parse_duration

Duration = float | timedelta | str  # seconds, or text such as "2m"
Option = Any  # text as phasectl takes it, a number, a flag, a time, a job, or a list of those

_DURATIONS = {"in", "every", "timeout", "backoff", "grace", "jitter", "debounce", "since"}
_SCALARS = {str, int, float, bool, type(None)}


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_decode = json.JSONDecoder(parse_constant=_refuse_constant).decode


def _check_keys(value: object) -> None:
    """The json module would make {1: 2} come back as {"1": 2}."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise TypeError(f"the key {key!r} is not JSON, whose keys are strings")
            if type(item) not in _SCALARS:
                _check_keys(item)
    elif isinstance(value, (list, tuple)):
        for item in value:
            if type(item) not in _SCALARS:
                _check_keys(item)


def encode(value: object) -> bytes:
    """Raises TypeError or ValueError for what JSON cannot hold."""
    text = _encode(value)
    _check_keys(value)
    return text.encode(errors="backslashreplace")  # which is JSON's escape for a lone surrogate


def encode_each(values: Iterable[object]) -> list[bytes]:
    encoded: list[bytes] = []
    for value in values:
        try:
            encoded.append(encode(value))
        except (TypeError, ValueError) as error:
            raise type(error)(f"item {len(encoded)}: {error}") from None
    return encoded


def decode(data: bytes) -> Any:
    """Raises ValueError if it is not JSON."""
    try:
        return _decode(data.decode().removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def decode_or_text(data: bytes) -> Any:
    try:
        return decode(data)
    except ValueError:
        return data.decode(errors="replace")


def nanoseconds(duration: Duration) -> int:
    if isinstance(duration, str):
        return parse_duration(duration)
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not 0 <= seconds < 2**63 / 1e9:
        raise ValueError(f"{duration!r} is not a duration: it is negative or too long")
    return round(seconds * 1e9)


def _option_text(name: str, value: Option) -> str:
    if isinstance(value, str):
        return value
    if name == "since" and isinstance(value, datetime):  # libphase takes only a duration
        value = max(time.time() - value.timestamp(), 0)
    if name in _DURATIONS and isinstance(value, (int, float, timedelta)):
        return f"{nanoseconds(value) // 1000}us"
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, PathLike):
        return str(fspath(value))
    if hasattr(value, "__index__"):
        return str(value.__index__())
    raise TypeError(f"the option {name} cannot be {value!r}")


def option_texts(options: Mapping[str, Option]) -> Iterator[tuple[str, str | None]]:
    """Gives keyword arguments as phasectl's long options. None and False leave one out."""
    for keyword, value in options.items():
        name = "in" if keyword == "delay" else keyword.replace("_", "-")
        if value is True:
            yield name, None
        elif isinstance(value, Mapping):
            yield from ((name, f"{key}={item}") for key, item in value.items() if item is not None)
        elif isinstance(value, (list, tuple, set)):
            yield from ((name, _option_text(name, item)) for item in value)
        elif value is not None and value is not False:
            yield name, _option_text(name, value)
