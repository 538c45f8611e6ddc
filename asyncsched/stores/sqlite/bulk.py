"""Writing many rows with few statements, and few values to bind.

A template names the rows' columns as {0}, {1} and so on, and their source as {rows}. It says OR FAIL, which
spares SQLite a journal for each statement: any error rolls the whole transaction back anyway.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress
from operator import itemgetter
from typing import Any

_ROWS_PER_STATEMENT = 256
_NUMBERED = re.compile(r"\?(\d+)")


def insertion(table: str, columns: Sequence[str]) -> str:
    values = ", ".join(f"{{{position}}}" for position in range(len(columns)))
    target = f"{table} (scheduler, {', '.join(columns)})"
    return f"INSERT OR FAIL INTO {target} SELECT ?1, {values} FROM {{rows}} WHERE true"


def upsertion(table: str, columns: Sequence[str]) -> str:
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns[1:])
    return f"{insertion(table, columns)} ON CONFLICT (scheduler, id) DO UPDATE SET {changes}"


def statements(template: str, rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, Sequence[Any]]]:
    """Each statement, with its values from ?2 on. A column that is alike in all its rows is bound once."""
    start = 0
    while remaining := len(rows) - start:
        # In sizes that are powers of two, so that few distinct statements need compiling.
        size = min(_ROWS_PER_STATEMENT, 1 << (remaining.bit_length() - 1))
        if size == 1:
            yield _spelled(template, 1, (False,) * len(rows[start])), rows[start]
        else:
            columns = list(zip(*rows[start : start + size], strict=True))
            varies = tuple([column.count(column[0]) != size for column in columns])
            shared = [column[0] for column, differs in zip(columns, varies, strict=True) if not differs]
            own = chain.from_iterable(zip(*compress(columns, varies), strict=True))
            yield _spelled(template, size, varies), [*shared, *own]
        start += size


@lru_cache(maxsize=512)
def _spelled(template: str, count: int, varies: tuple[bool, ...]) -> str:
    width = sum(varies)
    shared, own = iter(range(2, len(varies) + 2)), iter(range(1, width + 1))
    names = [f"new.column{next(own)}" if differs else f"?{next(shared)}" for differs in varies]
    first = len(varies) - width + 2
    places = [f"?{number}" for number in range(first, first + count * width)] or ["NULL"]
    width = width or 1
    values = ", ".join(f"({', '.join(places[at : at + width])})" for at in range(0, len(places), width))
    return template.format(*names, rows=f"(VALUES {values}) AS new")


@lru_cache(maxsize=1024)
def without_numbers(statement: str) -> tuple[str, Callable[[Sequence[Any]], Sequence[Any]]]:
    """The statement with bare placeholders, and what puts its values in their order.

    Python 3.12.0 to 3.12.3 take ?1 for a name, and warn when its value comes in a sequence.
    """
    positions = [int(number) - 1 for number in _NUMBERED.findall(statement)]
    # An itemgetter of one position would give the value, not a sequence.
    pick = itemgetter(*positions) if len(positions) > 1 else itemgetter(slice(positions[0], positions[0] + 1))
    return _NUMBERED.sub("?", statement), pick
