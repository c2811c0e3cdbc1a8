from data_prep.categories import last_attribute, rarest_tag


def test_last_attribute():
    assert last_attribute({"1": [5, 2, 3], "2": [4]}) == {"1": 3, "2": 4}


def test_rarest_tag_counts_items_and_breaks_ties_by_id():
    attributes = {"1": [1, 9, 9, 9], "2": [1, 7, 3], "3": [1], "4": []}
    assert rarest_tag(attributes) == {"1": 9, "2": 3, "3": 1, "4": 0}
