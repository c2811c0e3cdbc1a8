"""Where each public dataset comes from.

The logs are the MrTransformer authors' own files, and the item attributes are S3-Rec's. The data
is by McAuley et al. (Amazon), GroupLens (MovieLens) and Yelp, and stays under their terms.
"""

from collections.abc import Callable
from dataclasses import dataclass

from data_prep.categories import last_attribute, rarest_tag
from data_prep.download import Source

_GITHUB = "https://raw.githubusercontent.com"
_MRTRANSFORMER = f"{_GITHUB}/mamuyang/MrTransformer/9c2d753706292144f0052799f666f778a868acea/data"
_S3REC = f"{_GITHUB}/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data"


@dataclass(frozen=True)
class Dataset:
    """A log of `user item` lines and, for some, a JSON file of each item's attribute ids."""

    events: Source
    attributes: Source | None = None
    categorize: Callable[[dict[str, list[int]]], dict[str, int]] = last_attribute


DATASETS = {
    "toys": Dataset(
        events=Source(
            f"{_MRTRANSFORMER}/Toys/toys_pro.txt",
            "53726d936f0480174b639ef2e7a98c6cb48b28badd71d8095dee83db3909f435",
        ),
        attributes=Source(
            f"{_S3REC}/Toys_and_Games_item2attributes.json",
            "d371acd25101eedac04afc727626464b7acec770c4eda708705d51eb76eb1ad0",
        ),
    ),
    "sports": Dataset(
        events=Source(
            f"{_MRTRANSFORMER}/Sports/sports_pro.txt",
            "0ce5652478a756d50d93dcefc0661160e70d5e09a67fa9307eb73d5a5019d454",
        ),
        attributes=Source(
            f"{_S3REC}/Sports_and_Outdoors_item2attributes.json",
            "7fb10733ac4f1811384a52144cdefa7fcc7536fa80a7232c5da9bd789155c34b",
        ),
    ),
    "yelp": Dataset(
        events=Source(
            f"{_MRTRANSFORMER}/Yelp/Yelp_pro.txt",
            "acd2e4bd958d1bd6215c3ae36894020f5e83a37351398c22d03e0ad1cc8dab14",
        ),
        attributes=Source(
            f"{_S3REC}/Yelp_item2attributes.json",
            "f25acd5e1e680e0b22fd4e3f4fb6be4b2a7461e9222610616e3e1ee6702dd58d",
        ),
        categorize=rarest_tag,
    ),
    "beauty": Dataset(
        events=Source(
            f"{_MRTRANSFORMER}/beauty/beauty.txt",
            "f480b7a7403852342ffd8f9809bb30697dd669be31813d0e204b698fec86ef49",
        ),
    ),
    "ml-100k": Dataset(
        events=Source(
            f"{_MRTRANSFORMER}/ml-100k/ml-100k.txt",
            "98117e016de1350f521f70bb257b2ec7ff539bec3e4c7e72106c8a16e52c1df9",
        ),
    ),
}
