"""Instants and durations as whole microseconds, so that no clock change or float can bend them."""

from calendar import monthrange
from datetime import UTC, date, datetime, timedelta, tzinfo

from asyncsched.errors import InvalidInput

MILLISECOND = 1_000
SECOND = 1_000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 366 * DAY  # for bounds only

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_ORDINAL = EPOCH.toordinal()
_MIN_INSTANT = (datetime.min.replace(tzinfo=UTC) - EPOCH) // _MICROSECOND
_MAX_INSTANT = (datetime.max.replace(tzinfo=UTC) - EPOCH) // _MICROSECOND
LONGEST_DURATION = 1_000 * YEAR

# Searches keep clear of the ends of datetime's range, so that every zone can show what they find.
FIRST_INSTANT = _MIN_INSTANT + 4 * DAY
LAST_INSTANT = _MAX_INSTANT - DAY
FOREVER = _MAX_INSTANT + 1
LAST_DAY = date.max.toordinal()


def to_instant(moment: datetime, what: str = "the moment") -> int:
    """Microseconds since the Unix epoch."""
    try:
        since = moment - EPOCH
    except TypeError:
        if isinstance(moment, datetime):
            raise InvalidInput(
                f"{what} is the naive datetime {moment.isoformat()}; give an aware one, with a time zone "
                "such as tzinfo=UTC or tzinfo=ZoneInfo('Europe/Berlin')"
            ) from None
        raise InvalidInput(
            f"{what} is {moment!r}; give an aware datetime, such as datetime(2030, 1, 1, tzinfo=UTC)"
        ) from None
    instant = since.days * DAY + since.seconds * SECOND + since.microseconds
    if not _MIN_INSTANT <= instant <= _MAX_INSTANT:
        raise InvalidInput(f"{what} is {moment.isoformat()}; give a time within the years 1 to 9999 in UTC")
    return instant


def to_datetime(instant: int) -> datetime:
    """The instant as a datetime in UTC."""
    return EPOCH + timedelta(0, 0, instant)


def local_time(moment: datetime, zone: tzinfo) -> datetime:
    """In UTC where the zone would take it past the last year or the first, as it may `datetime.max`."""
    try:
        return moment.astimezone(zone)
    except OverflowError:
        return moment.astimezone(UTC)


def to_duration(value: timedelta | float, what: str) -> int:
    """Microseconds in a timedelta or a number of seconds."""
    if isinstance(value, timedelta):
        microseconds: float = value // _MICROSECOND
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        microseconds = value * SECOND
    else:
        raise InvalidInput(f"{what} is {value!r}; give a timedelta or a number of seconds")
    if not 0 <= microseconds <= LONGEST_DURATION:  # NaN fails too
        raise InvalidInput(f"{what} is {value!r}; give a duration that is not negative, up to 1,000 years")
    return round(microseconds)


def to_timedelta(duration: int) -> timedelta:
    return timedelta(0, 0, duration)


def day_of(wall: int) -> int:
    """The day of a wall-clock reading, numbered as by `date.toordinal`."""
    return wall // DAY + _EPOCH_ORDINAL


def midnight_of(day: int) -> int:
    """The wall-clock reading at which a day begins."""
    return (day - _EPOCH_ORDINAL) * DAY


def days_of_month(year: int, month: int) -> range:
    first = date(year, month, 1).toordinal()
    return range(first, first + monthrange(year, month)[1])


def weekday_of(day: int) -> int:
    """Monday is 0."""
    return (day - 1) % 7
