"""The readers of recordings register themselves here."""

from catalogue.kinds.recordings import files, long_table, ts

__all__ = ["files", "long_table", "ts"]
