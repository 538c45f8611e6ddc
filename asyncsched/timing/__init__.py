"""Triggers and calendars: pure values, with no I/O and no clock."""

from asyncsched.timing.any_of import AnyOf
from asyncsched.timing.business_day import BusinessDay
from asyncsched.timing.calendar import (
    Calendar,
    calendar_from_dict,
    decode_calendar,
    encode_calendar,
    register_calendar,
)
from asyncsched.timing.calendar_interval import CalendarInterval
from asyncsched.timing.calendars import (
    AnnualCalendar,
    DailyCalendar,
    HolidayCalendar,
    MonthlyCalendar,
    WeeklyCalendar,
)
from asyncsched.timing.cron import Cron, CronCalendar
from asyncsched.timing.daily_window import DailyWindow
from asyncsched.timing.elapsed import Delay, Interval, Once
from asyncsched.timing.instants import MILLISECOND, SECOND, local_time, to_datetime, to_duration, to_instant
from asyncsched.timing.postponed import Postponed
from asyncsched.timing.public_holidays import PublicHolidays
from asyncsched.timing.rrule import RRule
from asyncsched.timing.timetable import Timetable
from asyncsched.timing.trigger import (
    Trigger,
    decode_trigger,
    encode_trigger,
    register_trigger,
    trigger_from_dict,
)
from asyncsched.timing.zones import load_zone

__all__ = [
    "MILLISECOND",
    "SECOND",
    "AnnualCalendar",
    "AnyOf",
    "BusinessDay",
    "Calendar",
    "CalendarInterval",
    "Cron",
    "CronCalendar",
    "DailyCalendar",
    "DailyWindow",
    "Delay",
    "HolidayCalendar",
    "Interval",
    "MonthlyCalendar",
    "Once",
    "Postponed",
    "PublicHolidays",
    "RRule",
    "Timetable",
    "Trigger",
    "WeeklyCalendar",
    "calendar_from_dict",
    "decode_calendar",
    "decode_trigger",
    "encode_calendar",
    "encode_trigger",
    "load_zone",
    "local_time",
    "register_calendar",
    "register_trigger",
    "to_datetime",
    "to_duration",
    "to_instant",
    "trigger_from_dict",
]
