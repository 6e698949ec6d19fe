"""Between Python values and protobuf messages. An enum value is its name, such as "torus"."""

import dataclasses
import operator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

M = TypeVar("M", bound=Message)
Record = TypeVar("Record", bound="DataclassInstance")

# Wire types, which are the low three bits of a field's tag.
VARINT, LENGTH_DELIMITED = 0, 2


def to_message(kind: type[M], /, **fields: object) -> M:
    """Leaves out what is None. Unlike protobuf's own errors, these name the field."""
    message = kind()
    for name, value in fields.items():
        if name not in kind.DESCRIPTOR.fields_by_name:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        if choices := _enum_values(kind.DESCRIPTOR.fields_by_name[name]):
            if value not in choices:
                raise ValueError(f"{name}: {value!r} is none of {', '.join(choices)}")
            value = choices[str(value)]
        try:
            message.MergeFrom(kind(**{name: value}))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{name}: {error}") from None
    return message


def from_message(kind: type[Record], message: Message, /, **given: object) -> Record:
    """Fills a dataclass from the fields of the same names, except for those given."""
    fields: dict[str, Any] = dict(given)
    for name in {field.name for field in dataclasses.fields(kind)} - given.keys():
        value = getattr(message, name)
        choices = _enum_values(message.DESCRIPTOR.fields_by_name[name])
        names = {number: word for word, number in choices.items()}
        fields[name] = names.get(value, "unspecified") if names else value
    return kind(**fields)


@cache
def _enum_values(field: FieldDescriptor) -> dict[str, int]:
    enum = field.enum_type
    if enum is None:
        return {}
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in enum.values[1:]}


def parse_around(kind: type[M], payload: bytes, name: str) -> tuple[M, memoryview]:
    """The message's other fields, and a view of one field of bytes.

    Protobuf would copy the bytes twice. They are spared that if only integers come before them.
    """
    wanted = kind.DESCRIPTOR.fields_by_name[name].number << 3 | LENGTH_DELIMITED
    at = 0
    while at < len(payload):
        tag, after_tag = _varint(payload, at)
        if tag == wanted:
            length, start = _varint(payload, after_tag)
            rest = kind.FromString(payload[:at] + payload[start + length :])
            return rest, memoryview(payload)[start : start + length]
        if tag & 7 != VARINT:
            break
        _, at = _varint(payload, after_tag)
    message = kind.FromString(payload)
    return message, memoryview(getattr(message, name))


def _varint(payload: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = shift = 0
    while payload[at] & 0x80:
        value |= (payload[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | payload[at] << shift, at + 1


def whole_number(name: str, value: int, least: int = 0) -> int:
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: it must be an integer, not {value!r}") from None
    if value < least:
        raise ValueError(f"{name}: it must be at least {least}, not {value}")
    return value
