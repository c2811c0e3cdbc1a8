"""From a query to its best items: the sources, the ranker and the filters."""
