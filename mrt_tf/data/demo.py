"""The built-in synthetic shop: made-up shoppers who each mix two or three interests.

They follow the seasons, reorder their supplies in baskets, and take to new items. All of this is
planted, so what a model finds can be checked against the truth.
"""

import numpy as np
import pandas as pd

# Each category lists its items in the order in which a shopper tends to buy them.
_SHELVES = {
    "baking": """mixing-bowl whisk measuring-cups baking-sheet parchment-paper cooling-rack
        rolling-pin cookie-cutters muffin-tin cupcake-liners cake-pan piping-bags cake-stand
        stand-mixer bread-flour sourdough-starter proofing-basket dough-scraper loaf-pan
        bread-knife""",
    "baby": """crib crib-mattress swaddle-blanket baby-monitor diapers baby-wipes changing-pad
        diaper-bag baby-bottles bottle-warmer pacifier stroller infant-car-seat baby-carrier
        baby-bathtub teething-ring high-chair bibs sippy-cup stacking-blocks""",
    "camping": """tent sleeping-bag sleeping-pad camp-pillow camp-lantern headlamp camp-stove
        gas-canister mess-kit cooler camp-chair hammock tarp bug-spray hiking-backpack
        hiking-boots trekking-poles water-filter compass trail-map""",
    "coffee": """espresso-machine coffee-grinder espresso-beans tamper milk-frother milk-pitcher
        espresso-cups knock-box descaler coffee-scale gooseneck-kettle pour-over-dripper
        coffee-filters light-roast-beans coffee-canister french-press travel-mug moka-pot
        cold-brew-jar vanilla-syrup""",
    "cycling": """road-bike bike-helmet bike-lock bike-lights bike-pump inner-tube tire-levers
        patch-kit saddle-bag bottle-cage cycling-shorts cycling-jersey cycling-gloves
        clipless-pedals cycling-shoes bike-computer chain-lube bike-repair-stand bike-rack
        panniers""",
    "dogs": """dog-bed dog-bowl puppy-food dog-collar dog-leash dog-tag poop-bags dog-treats
        training-clicker chew-toy rope-toy ball-launcher dog-crate dog-harness dog-brush
        dog-shampoo flea-collar dental-chews dog-raincoat dog-seat-cover""",
    "gaming": """game-console wireless-controller charging-dock gaming-headset racing-game
        racing-wheel adventure-game puzzle-game gaming-laptop gaming-mouse mouse-pad
        mechanical-keyboard gaming-monitor hdmi-cable gaming-chair webcam streaming-microphone
        capture-card vr-headset flight-stick""",
    "gardening": """raised-bed potting-soil tomato-seeds seed-trays watering-can garden-trowel
        gardening-gloves plant-labels tomato-cage fertilizer herb-seeds terracotta-pots
        garden-hose sprinkler pruning-shears garden-rake wheelbarrow mulch compost-bin
        greenhouse""",
    "guitar": """acoustic-guitar guitar-picks guitar-tuner chord-book capo guitar-strap
        guitar-strings string-winder guitar-stand guitar-case metronome music-stand
        electric-guitar guitar-amp guitar-cable overdrive-pedal delay-pedal looper-pedal
        pedalboard audio-interface""",
    "painting": """sketchbook drawing-pencils kneaded-eraser watercolor-set watercolor-paper
        paint-brushes mixing-palette masking-fluid acrylic-paints canvas easel gesso
        palette-knife artist-apron oil-paints linseed-oil brush-cleaner varnish picture-frame
        art-portfolio""",
    "photography": """mirrorless-camera memory-card camera-battery camera-bag camera-strap
        prime-lens uv-filter lens-hood lens-cloth tripod remote-shutter wide-angle-lens
        polarizing-filter zoom-lens camera-flash softbox light-stand photo-printer photo-paper
        photo-album""",
    "yoga": """yoga-mat yoga-blocks yoga-strap yoga-leggings yoga-top yoga-towel mat-bag
        mat-cleaner grip-socks yoga-bolster yoga-blanket eye-pillow meditation-cushion
        singing-bowl incense yoga-wheel foam-roller massage-ball resistance-bands pilates-ring""",
}
_CATEGORIES = np.array(list(_SHELVES))
_ITEMS = np.array([shelf.split() for shelf in _SHELVES.values()])  # [category, place]
_ACRONYMS = {"hdmi", "uv", "vr"}
# New items, each with its category and first day of sale: in the validation period, in the test
# period, and after the log ends.
_LAUNCHES = {
    "dog-sweater": ("dogs", 353),
    "camp-heater": ("camping", 360),
    "espresso-glasses": ("coffee", 366),
}
_SUPPLIES = """parchment-paper bread-flour diapers baby-wipes gas-canister espresso-beans
    coffee-filters inner-tube puppy-food poop-bags dog-treats fertilizer guitar-strings
    watercolor-paper acrylic-paints photo-paper incense mat-cleaner"""
# When a shelf sells best, as a share of the year. The others have no season.
_PEAKS = {"gardening": 0.3, "cycling": 0.45, "camping": 0.55, "gaming": 0.93, "baking": 0.95}
_GIFTS = {
    "cookie-cutters": ("baking", 340),
    "puzzle-game": ("gaming", 340),
    "photo-album": ("photography", 340),
}

_SEED = 2024
_USERS = np.array([f"shopper-{number:04d}" for number in range(1, 1501)])
_MIN_EVENTS, _MAX_EVENTS, _MEAN_EXTRA_EVENTS = 5, 25, 4.5
_STICKINESS = 0.5  # The chance of staying with an interest; otherwise one is drawn afresh.
_NOISE = 0.04  # The chance of an impulse buy from any shelf.
_NEWCOMERS = 0.3  # The share of shoppers who first come during the year.
_REORDER_DAYS, _REORDER_CHANCE = (21, 35), 0.85
_GIFT_CHANCE, _LAUNCH_CHANCE = 0.01, 0.02  # For each day, and each shopper who likes the shelf.
_YEAR_START, _DAYS = np.datetime64("2024-01-01T00:00:00"), 366


def events() -> pd.DataFrame:
    """The synthetic log, oldest first, with columns `user`, `item` and `time`."""
    rng = np.random.default_rng(_SEED)
    liked = _draw_interests(rng)
    firsts = [_first_purchases(rng, liked)]
    for crazes, chance in ((_GIFTS, _GIFT_CHANCE), (_LAUNCHES, _LAUNCH_CHANCE)):
        for item, (category, day) in crazes.items():
            fans = np.flatnonzero(liked[:, list(_SHELVES).index(category)])
            users = fans[rng.random(len(fans)) < chance * (_DAYS - day)]
            days = rng.uniform(day, _DAYS, len(users))
            firsts.append(pd.DataFrame({"user": users, "item": item, "day": days}))
    log = pd.concat(firsts).sort_values("day").drop_duplicates(["user", "item"])
    log = pd.concat([log, _reorders(rng, log)]).sort_values("day", kind="stable")
    seconds = (log["day"].to_numpy() * 86_400).astype("timedelta64[s]")
    columns = {"user": _USERS[log["user"]], "item": log["item"].to_numpy()}
    return pd.DataFrame(columns | {"time": _YEAR_START + seconds})


def catalog() -> pd.DataFrame:
    """The synthetic shop's items, with columns `item`, `title` and `category`."""
    shelved = [(item, name) for name, shelf in _SHELVES.items() for item in shelf.split()]
    new = [(item, category) for item, (category, _) in _LAUNCHES.items()]
    rows = [(item, _title(item), category) for item, category in shelved + new]
    return pd.DataFrame(rows, columns=["item", "title", "category"])


def interests() -> dict[str, tuple[str, ...]]:
    """The planted truth: the categories that each synthetic shopper likes."""
    liked = _draw_interests(np.random.default_rng(_SEED))
    return {
        user: tuple(_CATEGORIES[row].tolist())
        for user, row in zip(_USERS.tolist(), liked, strict=True)
    }


def _title(item: str) -> str:
    words = item.split("-")
    return " ".join(word.upper() if word in _ACRONYMS else word.capitalize() for word in words)


def _draw_interests(rng: np.random.Generator) -> np.ndarray:
    """Returns `bool[user, category]`, with two or three categories set in each row."""
    order = rng.random((len(_USERS), len(_CATEGORIES))).argsort()
    return order < rng.integers(2, 4, (len(_USERS), 1))


def _first_purchases(rng: np.random.Generator, liked: np.ndarray) -> pd.DataFrame:
    """What shoppers buy for their interests, as `user` (a number), `item` and `day`."""
    extra_events = rng.exponential(_MEAN_EXTRA_EVENTS, len(liked)).astype(int)
    happened = np.arange(_MAX_EVENTS) < _MIN_EVENTS + extra_events[:, None]
    joined = (rng.random((len(liked), 1)) < _NEWCOMERS) * rng.random((len(liked), 1))
    # Shoppers' k-th events take their k-th earliest times; unused slots sort to the end.
    moments = np.sort(np.where(happened, rng.uniform(joined, 1, happened.shape), 1))
    items = _draw_purchases(rng, liked, moments)[happened]
    return pd.DataFrame(
        {"user": np.nonzero(happened)[0], "item": items, "day": _DAYS * moments[happened]}
    )


def _reorders(rng: np.random.Generator, log: pd.DataFrame) -> pd.DataFrame:
    """Shoppers come back at intervals of their own, for a basket of the supplies that they use."""
    supplies = log[log["item"].isin(_SUPPLIES.split())]
    users, first = supplies["user"].to_numpy(), supplies.groupby("user")["day"].transform("min")
    intervals = rng.uniform(*_REORDER_DAYS, len(_USERS))[users, None]
    days = first.to_numpy()[:, None] + intervals * np.arange(1, _DAYS // _REORDER_DAYS[0] + 1)
    due = (days > supplies[["day"]].to_numpy()) & (days < _DAYS)
    due &= rng.random(due.shape) < _REORDER_CHANCE
    return supplies.iloc[np.nonzero(due)[0]].assign(day=days[due])


def _seasons(moments: np.ndarray) -> np.ndarray:
    """Returns `float[user, category]`: each shelf's draw at each shopper's moment of the year."""
    peaks = np.array([_PEAKS.get(category, np.nan) for category in _CATEGORIES])
    return np.nan_to_num(np.exp(1.5 * np.cos(2 * np.pi * (moments[:, None] - peaks))), nan=1.3)


def _draw_purchases(rng: np.random.Generator, liked: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Returns `str[user, _MAX_EVENTS]`: every shopper's purchases, drawn a step at a time."""
    users = np.arange(len(liked))
    appeal = _appeal(_ITEMS.shape[1])
    unbought = np.ones((len(users), *_ITEMS.shape), dtype=bool)
    last_place = np.full(liked.shape, -1)
    interest = _choose(rng, liked * _seasons(moments[:, 0]))
    purchases = []
    for now in moments.T:
        in_stock = unbought.sum(axis=2) > 0
        stays = (rng.random(len(users)) < _STICKINESS) & in_stock[users, interest]
        interest = np.where(stays, interest, _choose(rng, (liked & in_stock) * _seasons(now)))
        impulse = rng.random(len(users)) < _NOISE
        category = np.where(impulse, _choose(rng, in_stock), interest)
        place = _choose(rng, appeal[last_place[users, category]] * unbought[users, category])
        unbought[users, category, place] = False
        last_place[users, category] = place
        purchases.append(_ITEMS[category, place])
    return np.stack(purchases, axis=1)


def _appeal(shelf_size: int) -> np.ndarray:
    """Returns `float[last place, next place]`; row -1 is for a first visit to the shelf."""
    places = np.arange(shelf_size)
    popularity = (places + 1.0) ** -0.9
    popularity /= popularity.sum()
    steps_ahead = places - places[:, None]
    natural_order = np.where(steps_ahead > 0, 0.4**steps_ahead, 0.0)
    return np.vstack([natural_order + 0.25 * popularity, popularity])


def _choose(rng: np.random.Generator, weights: np.ndarray) -> np.ndarray:
    """Draws one column from each row, in proportion to its weight."""
    cumulative = weights.cumsum(axis=1)
    return (cumulative > rng.random((len(weights), 1)) * cumulative[:, -1:]).argmax(axis=1)
