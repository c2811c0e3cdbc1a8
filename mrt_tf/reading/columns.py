"""Deciding which column of a table holds the user, the item, the time and so on."""

import re
from collections.abc import Container, Iterable

from mrt_tf.config import LogOptions
from mrt_tf.errors import InputError
from mrt_tf.reading.cells import nested_value
from mrt_tf.reading.tables import Table
from mrt_tf.reading.times import MISSING


def _names(stems: str, endings: str = "") -> frozenset[str]:
    return frozenset(stem + ending for stem in stems.split() for ending in ["", *endings.split()])


_EVENTS = "event action order purchase invoice transaction review rating interaction click visit"

# Each role's usual names, spelled as `plain_name` spells them. An earlier set wins over a later
# one; two columns from the same set are ambiguous.
USUAL_NAMES = {
    "user": (
        _names("user customer visitor reviewer client member shopper buyer", "id") | {"uid"},
        _names("username account session", "id"),
    ),
    "item": (
        _names("parentasin"),
        _names("item product movie business article sku", "id") | {"asin", "iid", "stockcode"},
        _names("track song video book game news content listing", "id") | {"isbn"},
    ),
    "time": (
        _names("timestamp ts datetime unixtime unixreviewtime eventtimestamp", "ms utc")
        | _names("eventtime"),
        _names("time date createdat occurredat purchasedat tdat")
        | _names(_EVENTS, "time date datetime timestamp") - _names(_EVENTS),
    ),
    "event": (_names("event action behavior behaviour interaction", "type name"), _names("type")),
    "title": (_names("title movietitle producttitle itemtitle booktitle"),
              _names("name itemname productname moviename businessname"),
              _names("description itemdescription productdescription")),
    "category": (
        _names("category categories genre genres class", "name")
        | _names("productcategory itemcategory", "name"),
        _names("maincategory categoryid catid categorycode department producttype tags"),
    ),
    "quantity": (_names("quantity qty units itemquantity orderquantity", "sold ordered"),),
    "rating": (_names("rating overall stars userrating starrating reviewscore score"),),
}  # fmt: skip

# Columns with digits that are known not to be the time.
NEVER_TIME = _names("price unitprice amount count weight label").union(
    *(names for role, sets in USUAL_NAMES.items() if role != "time" for names in sets)
)
_KNOWN_NAMES = NEVER_TIME.union(*USUAL_NAMES["time"], {"id"})

_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AaPp]\.?[Mm]\.?)?"
_CLOCK_NAME = r".*(time|timestamp|clock|hour|hr)(ofday|oftheday)?|ts"
_HOUR_NAMES = {
    f"{start}hour{end}" for start in ("", "local", *_EVENTS.split()) for end in ("", "ofday")
}
_CALENDAR_TIME = r"(\d{9,10}|1\d{12})(\.\d+)?|\d{4}-\d\d-\d\d.*"


def plain_name(name: str) -> str:
    """Drops letter case, punctuation and RecBole's type: "User ID:token" gives "userid"."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.strip().casefold())


def is_column_name(cell: str, options: LogOptions) -> bool:
    given = [getattr(options, name) for name in options.names() if name.endswith("_column")]
    names = {plain_name(name) for name in map(str, filter(None, given)) if not name.isdigit()}
    return plain_name(cell) in _KNOWN_NAMES or plain_name(cell) in names - {"", "none"}


def positions_named(table: Table, names: Iterable[str]) -> list[int]:
    wanted = set(map(plain_name, names))
    return [at for at, name in enumerate(table.columns) if plain_name(name) in wanted]


def usual_positions(table: Table, role: str, without: Container[int] = ()) -> list[int]:
    """The columns whose names fit a role best."""
    present = set(map(plain_name, table.columns))
    for names in USUAL_NAMES[role]:
        # Beside "product_id", "product" is a description.
        named = positions_named(table, (n for n in names if f"{n}id" not in present))
        if found := [at for at in named if at not in without]:
            return [at for at in found if at not in table.from_folders] or found
    return []


def describe_columns(table: Table, positions: Iterable[int] | None = None) -> str:
    """Lists columns with an example of each, for a message."""
    positions = list(range(len(table.columns)) if positions is None else positions)
    shown = [
        f"{table.columns[at][:40] or at + 1} ({next(iter(table.sample(at)), '')[:30]!r})"
        for at in positions[:15]
    ]
    return ", ".join(shown) + (", ..." if len(positions) > len(shown) else "")


def log_columns(table: Table, options: LogOptions) -> dict[str, int]:
    """Maps "user", "item" and, where they apply, "event", "time" and its parts to positions."""
    if not table.named and not (options.user_column and options.item_column):
        raise InputError(
            f"The format of {table.name} is not recognised, and it has no header to say which "
            f"column is which: {describe_columns(table)}. Give --user_column, --item_column and "
            "--time_column as numbers from 1, or --format (amazon-2014 has the user first, "
            "amazon-2018 the item; sequences is one line a user)."
        )
    positions = {
        "user": find(table, "user", options.user_column),
        "item": find(table, "item", options.item_column),
    }
    if options.event_types or options.event_column:
        positions["event"] = find(table, "event", options.event_column)
    positions |= _time_columns(table, options.time_column, set(positions.values()))

    roles: dict[int, str] = {}
    for role, at in positions.items():
        if roles.setdefault(at, role) != role:
            raise InputError(
                f"Column {table.columns[at]!r} cannot be both the {roles[at]} and the {role}. "
                f"Check --{roles[at]}_column and --{role}_column."
            )
        if any(nested_value(cell) is not None for cell in table.sample(at)):
            raise InputError(
                f"In {table.name}, column {describe_columns(table, [at])} holds lists or "
                f"objects, but a log needs one {role} a row."
            )
    return positions


def find(table: Table, role: str, given: str | None, without: Container[int] = ()) -> int:
    found = given_positions(table, str(given)) if given else usual_positions(table, role, without)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"In {table.name}, several columns could be the {role}: "
            f"{describe_columns(table, found)}. Choose one with --{role}_column, by name or number."
        )
    missing = f"column {given!r}" if given else f"{role} column with a usual name"
    raise InputError(
        f"There is no {missing} in {table.name}. Give --{role}_column, by name or number from 1. "
        f"The columns are: {describe_columns(table)}."
    )


def given_positions(table: Table, given: str) -> list[int]:
    if exact := [at for at, name in enumerate(table.columns) if name == given]:
        return exact
    if given.isdecimal():
        return [int(given) - 1] if 1 <= int(given) <= len(table.columns) else []
    return positions_named(table, [given])


def _time_columns(table: Table, given: str | None, taken: set[int]) -> dict[str, int]:
    clocks = [
        at
        for at, name in enumerate(map(plain_name, table.columns))
        if re.fullmatch(_CLOCK_NAME, name) and _all_match(table, at, _CLOCK)
    ] or positions_named(table, _HOUR_NAMES)
    if str(given).lower() != "none" if given else usual_positions(table, "time", clocks):
        found = {"time": find(table, "time", given, clocks)}
        if clocks and clocks[0] != found["time"]:
            found["clock"] = clocks[0]
            for part in ("minute", "second") * _all_match(table, clocks[0], r"\d\d?"):
                found |= dict(zip([part], positions_named(table, [part, part[:3]]), strict=False))
        return found
    if not table.ordered:
        raise InputError(
            f"The rows of {table.name} are shuffled, so it needs --time_column. "
            f"The columns are: {describe_columns(table)}."
        )
    if given:
        return {}

    others = [at for at in range(len(table.columns)) if at not in taken]
    suspects = [at for at in others if _could_be_time(table, at)]
    calendars = [at for at in suspects if _all_match(table, at, _CALENDAR_TIME)]
    # Under a header, the only date might be a birthday or a release date.
    if len(calendars) == 1 and (not table.named or calendars[0] in table.from_folders):
        return {"time": calendars[0]}
    if suspects:
        raise InputError(
            f"No column of {table.name} has a usual name for the time, but it could be "
            f"{describe_columns(table, suspects)}. Give --time_column, or --time_column=none "
            "if the rows are already in time order."
        )
    return {}


def _could_be_time(table: Table, position: int) -> bool:
    name, sample = table.columns[position], table.sample(position)
    may_be_filled_later = not sample and table.named and bool(name)
    has_digits = bool(re.search(r"\d", "".join(sample)))
    return plain_name(name) not in NEVER_TIME and (has_digits or may_be_filled_later)


def _all_match(table: Table, position: int, pattern: str) -> bool:
    sample = [cell for cell in table.sample(position) if cell not in MISSING]
    return bool(sample) and all(re.fullmatch(pattern, cell) for cell in sample)
