"""Files -> raw samples -> a split -> a `Dataset`. What differs between kinds of data is in `kinds/`."""
