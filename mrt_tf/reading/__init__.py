"""Bytes to a table of events or items: formats, columns, times and ids."""
