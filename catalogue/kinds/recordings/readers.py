"""The readers of recordings register themselves here."""

from catalogue.kinds.recordings import long_table, ts

__all__ = ["long_table", "ts"]
