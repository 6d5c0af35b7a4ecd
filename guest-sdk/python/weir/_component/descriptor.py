"""An operator's definition, in the types of the WIT package."""

from collections.abc import Callable
from typing import Any

from wit_world.imports import types

from .._codecs.rows import RowCodec
from .._codecs.scalars import Scalar
from .._definition import Definition
from .._state.base import State, Ttl
from .._state.map import MapState
from .._time import MILLISECOND

_KINDS: dict[str, Callable[[Any], types.StateKind]] = {
    "value": types.StateKind_Value,
    "list": types.StateKind_List,
    "map": types.StateKind_Map,
    "reducing": types.StateKind_Reducing,
    "aggregating": types.StateKind_Aggregating,
    "split-list": types.StateKind_SplitList,
    "union-list": types.StateKind_UnionList,
    "broadcast": types.StateKind_Broadcast,
}


def describe(definition: Definition) -> types.Descriptor:
    """All that the host needs to know before it runs the operator."""
    return types.Descriptor(
        inputs=[types.InputDescriptor(each.name, _fields(each.codec), each.is_broadcast) for each in definition.inputs],
        outputs=[types.OutputDescriptor(each.name, _fields(each._codec)) for each in definition.outputs],
        states=[_state(each) for each in definition.states],
        windowed="on_window" in definition.hooks,
    )


def _scalar(scalar: Scalar) -> types.Scalar:
    return types.Scalar[scalar.name.upper()]


def _fields(codec: RowCodec) -> list[types.Field]:
    return [types.Field(field.name, _scalar(field.scalar), field.optional) for field in codec.fields]


def _state(state: State) -> types.StateDescriptor:
    codec = state._codec
    value: types.ValueType = (
        types.ValueType_Row(_fields(codec))
        if isinstance(codec, RowCodec)
        else types.ValueType_Scalar(_scalar(codec.scalar))
    )
    content = types.MapType(_scalar(state._keys.scalar), value) if isinstance(state, MapState) else value
    return types.StateDescriptor(state.name, _KINDS[state._kind](content), _ttl(state._ttl) if state._ttl else None)


def _ttl(ttl: Ttl) -> types.Ttl:
    millis, clock = ttl.lifetime // MILLISECOND, types.TimeDomain(ttl.clock.value)
    return types.Ttl(millis, clock, bool(ttl.refresh_on_read), bool(ttl.return_expired))
