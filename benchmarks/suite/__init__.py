"""The measurements behind the docs, for anyone to rerun: accuracy over seeds, and speed beside peers."""
