"""Files -> `Dataset`: one reader a format, and one module for each kind of data."""
