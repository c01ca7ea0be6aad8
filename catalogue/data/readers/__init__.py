"""One reader a format. They are tried in this order, so the most general comes last."""

# isort: off
from catalogue.data.readers import arrays, graphs, series, tables, photos

__all__ = ["arrays", "graphs", "photos", "series", "tables"]
