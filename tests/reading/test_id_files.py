import io

import pandas as pd
import pytest

from mrt_tf.errors import InputError
from mrt_tf.reading.id_files import read_ids

KNOWN = pd.Index(["13", "14", "15", "café", "a b", "a,b", "tent"])
TABLE = pd.DataFrame({"stock": [15, 0, 0], "Item ID": [14, 13, 99]})
TABLE.to_excel(WORKBOOK := io.BytesIO(), index=False)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "ids").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_ids(tmp_path / "ids", KNOWN, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(
            mark.join(["14", "13", "99"])
            for mark in ("\n", "\r\n", "\r", ",", ", ", ";", "\t", " ")
        ),
        *("14,13\n99\n", " 14 \n\n13\xa0\n99,\n", '"14"\n"13"\n"99"', "# no 15\n14\n13\n99"),
        *("item_id\n14\n13\n99", "Sold out\nSKU\n14\n13\n99", "14;Tea\n13;Game\n99;Pot"),
        *(TABLE.to_csv(), TABLE.to_csv(sep=";", index=False), TABLE.to_json(orient="records")),
        *(TABLE.to_parquet(), WORKBOOK.getvalue(), '[14, "13", 99]', "14\n13\n99".encode("utf-16")),
    ],
    ids=lambda content: repr(content[:8]),  # A zip has its time from the eleventh byte on.
)
def test_every_layout_gives_the_same_ids(read, content):
    assert read(content) == ["14", "13", "99"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_ids_that_look_like_something_else(read, encoding):
    ids = ["café", "book", "a b", "a,b", "new thing", "007"]
    assert read("\n".join(ids).encode(encoding)) == ids


@pytest.mark.parametrize("content", ["", "\n", "item_id\n", "item_id,title\n", "[]"])
def test_a_file_may_list_nothing(read, content):
    assert read(content) == []


def test_the_role_picks_the_column(read):
    assert read("user,item\nann,13\n", role="user") == ["ann"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("13,15\n14,0\n", "give the table a header"),
        ("tent stove\n", "one id or several"),
        ("title,price\nTea,13\n", "one column named item_id"),
    ],
)
def test_an_ambiguous_file_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
