"""The name that a model has in C: that of its files, and the start of all that they declare."""

import re

from catalogue.runtime.errors import InputError

DEFAULT_NAME = "model"
LONGEST = 32
KEYWORDS = """auto bool break case char const continue default do double else enum extern false float for goto if inline
    int long register restrict return short signed sizeof static struct switch true typedef union unsigned void volatile
    while"""
# NAME.h comes first on the include path, so it would hide a system header of that name.
HEADERS = """alloca arduino arm_acle assert complex ctype endian errno features fenv freertos inttypes iso646 limits
    locale malloc math memory newlib picolibc pthread sched sdkconfig setjmp signal stdalign stdarg stdatomic stdbool
    stddef stdint stdio stdlib stdnoreturn string strings tgmath threads time uchar unistd wchar wctype"""
BUILD_TARGETS = "all c clean depend edit_cache gcc help install m main package preinstall rebuild_cache test"
ENDINGS = ("_raw", "_input", "_camera", "_self_test", "_example")  # of the files that another model's name leads to


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name) or len(name) > LONGEST:
        raise InputError(
            f"--name takes a name for C, such as wake_word, not {name!r}: a letter, then letters and digits with "
            f"single underscores between them, {LONGEST} in all at most."
        )
    if name.lower() in f"{KEYWORDS} {HEADERS} {BUILD_TARGETS}".split() or name.lower().endswith(ENDINGS):
        raise InputError(f"--name {name} would clash with a name in C, its tools or the firmware. Try {name}_model.")
