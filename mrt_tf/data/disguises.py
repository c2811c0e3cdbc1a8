"""Telling new events from old ones whose ids or times have been altered on the way.

An altered event has a twin: an old event that the newer log lacks, and that matches it in all the
rest. New events have twins too, about as often as the old ones match each other. A log is refused
where nearly all that it adds to the past has a twin, and chance does not explain that.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrt_tf.data.overlaps import copies
from mrt_tf.data.sequences import among
from mrt_tf.errors import InputError
from mrt_tf.reading.ids import respelled

_MIN_TWINS = 5
_MIN_WHOLE_LOG = 20
_TOLERANCES = {"a minute": 60 * 10**9, "an hour": 3600 * 10**9, "a day": 86400 * 10**9}
_WAY_OUT = "Nothing was changed. If they really are new, add --force."


class _Suspicion(NamedTuple):
    """Of the `rows`, those that match an old event in `columns` would be explained by `cause`."""

    rows: pd.DataFrame
    columns: list[str]
    cause: str
    only_whole_log: bool = False


def respelled_in_log(ids: pd.Index, known: pd.Index) -> dict[str, str]:
    """Maps the ids that are known ones in another spelling to those.

    Real catalogues have different items whose ids differ only in case, so a few such pass.
    """
    unknown = ids[~among(ids, known)]
    twins = respelled(unknown, known)
    if len(twins) > len(unknown) / 2 and len(twins) >= min(_MIN_TWINS, len(ids) / 2):
        return twins
    return {id: twin for id, twin in twins.items() if id.lower() != twin.lower()}


def refuse_other_spellings(kind: str, ids: pd.Index, known: pd.Index) -> None:
    if found := respelled_in_log(ids, known):
        id, spelled = next(iter(found.items()))
        raise InputError(
            f"{len(found):,} {kind} id(s) look like known ones in another spelling, such as {id!r} "
            f"for {spelled!r}. Was the file saved by a spreadsheet, or read as numbers? {_WAY_OUT}"
        )


def refuse_disguised_events(
    old: pd.DataFrame, new: pd.DataFrame, known: np.ndarray, has_times: bool, has_clock: bool
) -> None:
    """Takes `user`, `item` and `time` as numbers; without times, the place in the history."""
    added = new[~known]
    backdated = added[added.time < old.time.max()] if has_times else added
    if len(added) < _MIN_TWINS or (len(backdated) < _MIN_TWINS and len(added) < len(old) / 4):
        return
    old = old.drop_duplicates()
    absent = old[~copies(old, new[known])]
    if has_clock:
        _refuse_moved_times(old, absent, backdated[backdated.user <= old.user.max()])
    for rows, columns, cause, only_whole_log in _suspicions(old, added, backdated, has_clock):
        twins = int(copies(rows[columns], absent[columns]).sum())
        if _all_of(len(old), twins, len(rows)):
            raise _refusal(twins, cause)
        if only_whole_log or not _nearly_all(twins, len(rows)):
            continue
        period = old.time.between(rows.time.min(), rows.time.max()).sum()
        chance = old.duplicated(columns, keep=False).mean()
        if _beyond_chance(twins, len(rows), chance) or (
            "time" in columns and _all_of(period, twins, len(rows))
        ):
            raise _refusal(twins, cause)


def _suspicions(
    old: pd.DataFrame, added: pd.DataFrame, backdated: pd.DataFrame, has_clock: bool
) -> Iterator[_Suspicion]:
    times = "their times differ. Were the times shifted, rounded or misread, or the rows reordered?"
    yield _Suspicion(backdated[backdated.user <= old.user.max()], ["user", "item"], times)
    yield _Suspicion(added, ["user", "item"], times, only_whole_log=True)
    users = "their user ids differ. Were the users renamed, hashed or numbered anew?"
    items = "their item ids differ. Were the items renamed, or is it another column?"
    new_user, new_item = backdated.user > old.user.max(), backdated.item > old.item.max()
    if has_clock:
        yield _Suspicion(backdated, ["item", "time"], users)
        yield _Suspicion(backdated, ["user", "time"], items)
        both = "both their ids differ. Were the ids replaced, or the two columns swapped?"
        yield _Suspicion(backdated[new_user & new_item], ["time"], both)
    else:  # A counter may start again in every file, so equal times say little.
        yield _Suspicion(added[added.user > old.user.max()], ["item", "time"], users, True)
        yield _Suspicion(added[added.item > old.item.max()], ["user", "time"], items, True)


def _refuse_moved_times(old: pd.DataFrame, absent: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Where users often repeat an item, only a twin that is near in time says anything."""
    gaps = _gaps(rows, absent)
    for name, tolerance in _TOLERANCES.items():
        twins = int((gaps <= tolerance).sum())
        if _nearly_all(twins, len(rows)) and _beyond_chance(
            twins, len(rows), (_gaps(old, old) <= tolerance).mean()
        ):
            cause = "Were the times rounded, or written in another time zone?"
            raise _refusal(twins, f"their times differ by up to {name}. {cause}")


def _gaps(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """The time from each row to the nearest other one of the same user and item."""
    nearest = pd.merge_asof(
        rows.sort_values("time"),
        others.assign(other=others.time).sort_values("time"),
        on="time",
        by=["user", "item"],
        direction="nearest",
        allow_exact_matches=False,
    )
    return (nearest.time - nearest.other).abs()


def _all_of(old: int, twins: int, rows: int) -> bool:
    """Chance does not match all the events of a log, or of a period, one for one."""
    return twins >= max(_MIN_WHOLE_LOG, 0.99 * old, 2 / 3 * rows)


def _nearly_all(twins: int, rows: int) -> bool:
    return twins >= max(_MIN_TWINS, 0.9 * rows)


def _beyond_chance(twins: int, rows: int, chance: float) -> bool:
    """Half-way from chance to certainty, and five standard deviations above chance."""
    spread = math.sqrt(rows * chance * (1 - chance))
    return chance <= 0.95 and twins - chance * rows >= max(rows * (1 - chance) / 2, 5 * spread)


def _refusal(twins: int, cause: str) -> InputError:
    return InputError(f"{twins:,} events look like ones that the run has, but {cause} {_WAY_OUT}")
