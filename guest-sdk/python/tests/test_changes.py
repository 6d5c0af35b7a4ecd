"""Change lists."""

import struct
from unittest.mock import Mock

from weir._call import SET, Call


def applied_lists(host: Mock) -> list[bytes]:
    return [each.args[0] for each in host.bulk.apply.call_args_list]


def test_writing_all_slots_at_once_makes_the_same_changes_in_lists_that_the_host_takes() -> None:
    slots = range(0, 600_000, 2)
    values = [-slot * 2**40 for slot in slots]
    call, at_once, one_by_one = Call(), Mock(), Mock()
    call.begin(at_once)
    call.set_all(3, slots, "q", values)
    call.begin(one_by_one)
    for slot, value in zip(slots, values, strict=True):
        call.change(SET, 3, slot, struct.pack("<Bq", 8, value))
    call.flush()

    lists = applied_lists(at_once)
    assert b"".join(lists) == b"".join(applied_lists(one_by_one))
    assert lists[0][17:34].hex() == "01000300 02000000 08 0000000000feffff".replace(" ", "")
    assert all(len(each) % 17 == 0 and len(each) // 17 <= 262_144 for each in lists + applied_lists(one_by_one))
