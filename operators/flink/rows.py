"""The rows that pass between the JVM and the hosts. Each holds a whole batch."""

from collections.abc import Iterator, Sequence
from typing import Any

from pyflink.common import Row, Types

from operators.sent import Sent

BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())


def keyed(**fields: Any) -> Any:
    """The shape that PyFlink's keyed operators take, so that keying needs no Python step."""
    body = Types.ROW_NAMED([*fields], [*fields.values()])
    return Types.ROW_NAMED(["route", "body"], [Types.INT(), body])


def batch_type() -> Any:
    """Consecutive messages of a partition. Without any, it is a tick."""
    return keyed(
        source=Types.INT(),
        part=Types.INT(),
        offsets=Types.OBJECT_ARRAY(Types.LONG()),
        stamps=Types.OBJECT_ARRAY(Types.LONG()),
        message_values=Types.OBJECT_ARRAY(BYTES),
        message_keys=Types.OBJECT_ARRAY(BYTES),
    )


def sent_type() -> Any:
    """A parcel for the next stage, or else messages on their way to the sink."""
    return keyed(
        parcel=BYTES,
        topic=Types.STRING(),
        # Pairs of key and value. SQL would copy all of a second array to take one item from it.
        messages=Types.OBJECT_ARRAY(Types.OBJECT_ARRAY(BYTES)),
    )


def rows_of(sent: Sent, routes: Sequence[int]) -> Iterator[Row]:
    for route, parcel in zip(routes, sent.parcels, strict=False):
        yield Row(route, Row(parcel.to_bytes(), None, None))
    for topic, keys, values in sent.messages:
        yield Row(routes[0], Row(None, topic, list(map(list, zip(keys, values, strict=True)))))
