"""Rules that pick one category for each item from its list of attribute ids."""

from collections import Counter

UNTAGGED = 0  # Attribute ids start at 1.


def last_attribute(attributes: dict[str, list[int]]) -> dict[str, int]:
    """Amazon lists an item's categories from broad to narrow, so take the last."""
    return {item: tags[-1] for item, tags in attributes.items()}


def rarest_tag(attributes: dict[str, list[int]]) -> dict[str, int]:
    """Yelp's tags have no order, so take the one on the fewest items; ties go to the lowest id."""
    items_with = Counter(tag for tags in attributes.values() for tag in set(tags))
    return {
        item: min(tags, key=lambda tag: (items_with[tag], tag), default=UNTAGGED)
        for item, tags in attributes.items()
    }
