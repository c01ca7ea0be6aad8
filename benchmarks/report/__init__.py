"""The HTML pages of a comparison and of a single run. Each is one file that opens offline."""
