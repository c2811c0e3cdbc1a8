import os
from pathlib import Path

import pandas as pd
import pytest

from mrt_tf.config import LogOptions
from mrt_tf.errors import InputError
from mrt_tf.reading.catalog import read_catalog
from mrt_tf.reading.events import read_events

DRAMA = "|0" * 8 + "|1" + "|0" * 10
DRAMA_AND_WAR = "|0" * 8 + "|1" + "|0" * 8 + "|1|0"
SAME_CATALOG = {
    "movies.csv": "movieId,title,genres\r\n1,Café: B,War|Drama\r\n02,C,Drama\r\n".encode(),
    "movies.dat": "1::Café: B::War|Drama\n02::C::Drama\n".encode("latin-1"),
    "10m/movies.dat": "1::Café: B::War|Drama\n02::C::Drama\n".encode(),
    "u.item": f"1|Café: B|||u{DRAMA_AND_WAR}\n02|C|||u{DRAMA}\n".encode("latin-1"),
    "films.item": (
        "item_id:token\tmovie_title:token_seq\tclass:token_seq\n"
        "1\tCafé: B\tWar Drama\n02\tC\tDrama\n"
    ).encode(),
    "meta_2014.json": (
        b"{'asin': '1', 'title': 'Caf\\xe9: B', 'categories': [['Drama', 'War']]}\n"
        b"{'asin': '02', 'title': 'C', 'categories': [['Drama']]}\n"
    ),
    "meta_2018.json": (
        '{"asin": "1", "title": "Café: B", "category": ["Drama", "War"]}\n'
        '{"asin": "02", "title": "C", "category": ["Drama"]}\n'
    ).encode(),
    "business.json": (
        '{"business_id": "1", "name": "Café: B", "categories": "War, Drama"}\n'
        '{"business_id": "02", "name": "C", "categories": "Drama"}\n'
    ).encode(),
    "sheet.csv": "sku,name,genre\n1,Cafe\u0301:\xa0B,War|Drama\n02,C,Drama\nTotal,,\n".encode(),
    "shop.csv": "Products\nID;Name;Category\n1;Café: B;Drama > War\n02;C;Drama\n1;D;E\n".encode(),
}


def entries(catalog):
    assert list(catalog.columns) == ["title", "category", "categories"]
    return list(catalog[["title", "category"]].itertuples(name=None))


@pytest.mark.parametrize("name", SAME_CATALOG)
def test_every_format_gives_titles_and_the_rarest_category(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(SAME_CATALOG[name])
    catalog = read_catalog(tmp_path / name, LogOptions())
    assert entries(catalog) == [("1", "Café: B", "War"), ("02", "C", "Drama")]
    assert list(map(sorted, catalog.categories)) == [["Drama", "War"], ["Drama"]]
    assert list(catalog.attrs["columns"]) == ["title", "category"]


def test_missing_values_and_columns_are_empty_text():
    frame = pd.DataFrame({"sku": [7, 8, None], "category": ["Home, Garden", None, "x"]})
    assert entries(read_catalog(frame, LogOptions())) == [("7", "", "Home, Garden"), ("8", "", "")]
    frame = pd.DataFrame({"Ware": ["a"], "title": ["A"]})
    assert entries(read_catalog(frame, LogOptions(item_column="ware"))) == [("a", "A", "")]


def test_a_comma_in_a_path_is_part_of_a_name():
    paths = ["Toys > Glue, Paste & Tape", "Toys > Games"]
    catalog = read_catalog(pd.DataFrame({"item": ["a", "b"], "categories": paths}), LogOptions())
    assert catalog.categories.tolist() == [["Toys", "Glue, Paste & Tape"], ["Toys", "Games"]]


def test_a_path_gives_its_last_step_whole():
    frame = pd.DataFrame({"asin": ["a"], "categories": [[["Toys", "Cars, Trucks"]]]})
    assert entries(read_catalog(frame, LogOptions())) == [("a", "", "Cars, Trucks")]


@pytest.mark.parametrize(
    ("title", "encoding", "options"),
    [
        ("Café", "cp1252", {}),
        ("Café", "utf-8", {"encoding": "cp1252"}),
        ("Чайник", "cp1251", {"encoding": "cp1251"}),
        ("Чайник", "cp1251", {"encoding": "cp1252", "catalog_encoding": "cp1251"}),
    ],
)
def test_the_catalogue_has_its_own_encoding(tmp_path, title, encoding, options):
    path = tmp_path / "items.csv"
    path.write_bytes(f"item,title\n1,{title}\n".encode(encoding))
    assert entries(read_catalog(path, LogOptions(**options))) == [("1", title, "")]


def test_columns_can_be_named_and_a_lacking_one_differs_from_a_blank_one():
    frame = pd.DataFrame({"sku": [1, 1], "Description": [None, "Tea"], "Aisle": "", "Text": "T"})
    catalog = read_catalog(frame, LogOptions())
    assert entries(catalog) == [("1", "Tea", "")]
    assert catalog.attrs["columns"] == {"title": "Description"}
    catalog = read_catalog(frame, LogOptions(title_column="text", category_column="3"))
    assert entries(catalog) == [("1", "T", "")]
    assert catalog.attrs["columns"] == {"title": "Text", "category": "Aisle"}
    with pytest.raises(InputError, match="no column 'shelf'"):
        read_catalog(frame, LogOptions(category_column="shelf"))


def test_an_item_with_no_categories_takes_its_main_one():
    rows = [
        {"parent_asin": "a", "main_category": "Toys", "categories": []},
        {"parent_asin": "b", "main_category": "Toys", "categories": ["Games"]},
        {"parent_asin": "c", "main_category": None, "categories": []},
    ]
    assert read_catalog(rows, LogOptions()).categories.tolist() == [["Toys"], ["Games"], []]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"title": ["A"]}, "one item column"), ({"item": [1], "price": [2]}, "title or category")],
)
def test_a_table_that_is_no_catalogue(columns, message):
    with pytest.raises(InputError, match=message):
        read_catalog(pd.DataFrame(columns), LogOptions())


def test_the_demo_catalogue_covers_the_demo_log():
    items = read_events("demo", LogOptions()).items.categories
    assert (read_catalog("demo", LogOptions()).loc[items] != "").all(axis=None)


@pytest.mark.parametrize(
    ("name", "size", "item", "title"),
    [
        ("u.item", 1_682, "543", "Misérables, Les (1995)"),
        ("ml-100k.item", 1_682, "543", "Misérables, Les"),
        ("online-retail.csv", 1_866, "71053", "WHITE METAL LANTERN"),
        ("movies.csv", 9_742, "11", "American President, The (1995)"),
    ],
)
def test_published_catalogues(name, size, item, title):
    path = Path(os.environ.get("MRT_DATA_DIR", ""), "samples", name)
    if not path.exists():
        pytest.skip(f"needs samples/{name} in $MRT_DATA_DIR")
    catalog = read_catalog(path, LogOptions())
    assert (len(catalog), catalog.title[item]) == (size, title)
