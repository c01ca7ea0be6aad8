"""The C interface from raw input to an answer, on top of a target's NAME.h. Imported for --help, so it stays light."""
