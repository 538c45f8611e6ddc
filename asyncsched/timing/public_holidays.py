"""Public holidays, from the `holidays` package."""

from collections.abc import Iterable
from datetime import date, tzinfo
from types import ModuleType
from typing import Any

from asyncsched.errors import InvalidCalendar, MissingExtra
from asyncsched.timing.calendar import register_calendar
from asyncsched.timing.calendars import DayCalendar


@register_calendar("public_holidays")
class PublicHolidays(DayCalendar):
    """Excludes a country's public holidays, with the days on which they are observed. Not its weekends."""

    __slots__ = ("country", "subdivision")
    country: str
    subdivision: str | None

    def __init__(
        self, country: str, *, subdivision: str | None = None, timezone: str | tzinfo | None = None
    ) -> None:
        super().__init__(timezone)
        known = _country(country)
        self._set(
            country=known.country,
            subdivision=None if subdivision is None else _subdivision_code(known, subdivision),
        )

    def _days_in(self, year: int) -> Iterable[int]:
        days = _holidays().country_holidays(self.country, subdiv=self.subdivision)
        days.include_sundays = False  # Sweden's law counts them all
        days.get(date(year, 1, 1))  # fills in that year
        return map(date.toordinal, days)

    def _phrase(self) -> str:
        place = self.country if self.subdivision is None else f"{self.country}-{self.subdivision}"
        return f"public holidays in {place}"

    def _arguments(self) -> dict[str, Any]:
        return {"country": self.country, "subdivision": self.subdivision, "timezone": self.timezone}


def _holidays() -> ModuleType:
    try:
        import holidays
    except ImportError as error:
        raise MissingExtra("PublicHolidays", "holidays") from error
    return holidays


def _country(code: str) -> Any:
    package = _holidays()
    if isinstance(code, str) and code.isalpha() and len(code) <= 3:
        try:
            known = package.country_holidays(code.upper())
        except NotImplementedError:
            known = None
        if getattr(known, "country", None):  # stock exchanges have short codes too
            return known
    raise InvalidCalendar(
        f'no public holidays are known for {code!r}; give an ISO country code, such as "DE"'
    )


def _subdivision_code(country: Any, given: str) -> str:
    codes: dict[str, str] = {**country.subdivisions_aliases, **{code: code for code in country.subdivisions}}
    for name, code in codes.items():
        if name.casefold() == str(given).casefold():
            return code
    remedy = f"use one of {', '.join(country.subdivisions)}" if codes else "leave it out"
    raise InvalidCalendar(f"{country.country} has no subdivision {given!r}; {remedy}")
