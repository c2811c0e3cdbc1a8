"""From a query to its best items: the sources, the ranker and the filters."""

#: The latest time that a request may have. In milliseconds, every time since 1973 is larger.
MAX_SECONDS = 10**11
