"""Times, timers and windows."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum

MILLISECOND = timedelta(milliseconds=1)
LOWEST_MILLIS, HIGHEST_MILLIS = -(2**63), 2**63 - 1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def to_datetime(millis: int) -> datetime:
    """The time, in UTC, so many milliseconds after 1970.

    The ends of time, which bound a count window and of which the later is the final watermark, become `datetime.min`
    and `datetime.max`.
    """
    try:
        return _EPOCH + MILLISECOND * millis
    except OverflowError:
        if millis in (LOWEST_MILLIS, HIGHEST_MILLIS):
            return _EARLIEST if millis < 0 else _LATEST
        raise OverflowError(f"{millis} ms since 1970 is outside the years that a datetime can hold") from None


def to_millis(time: datetime) -> int:
    """The whole milliseconds from 1970 to a time, which must have a zone. It undoes `to_datetime`."""
    if time.utcoffset() is None:
        raise ValueError(f"the datetime {time} has no time zone")
    if time == _LATEST:
        return HIGHEST_MILLIS
    return LOWEST_MILLIS if time == _EARLIEST else (time - _EPOCH) // MILLISECOND


class TimeDomain(IntEnum):
    """Which clock a timer or a TTL follows: the watermark, or the wall clock."""

    EVENT = 0
    PROCESSING = 1


@dataclass(slots=True)
class Timer:
    """A timer that is due."""

    time_ms: int
    domain: TimeDomain

    @property
    def time(self) -> datetime:
        """The time that it was set for."""
        return to_datetime(self.time_ms)


@dataclass(slots=True)
class Window:
    """The span of a window. A count window spans all of time."""

    start_ms: int
    end_ms: int

    @property
    def start(self) -> datetime:
        """The first millisecond."""
        return to_datetime(self.start_ms)

    @property
    def end(self) -> datetime:
        """The first millisecond after it."""
        return to_datetime(self.end_ms)
