"""A bundle's requirements.txt."""

# LiteRT has no 32-bit build. No marker tells 32-bit Raspberry Pi OS from 64-bit, since both report aarch64 on the
# same "v8" kernel. Both get tflite-runtime, on the Pythons that it was built for.
ARM_32 = '"armv6l armv7l armv8l"'
MAYBE_32_BIT = (
    f"platform_machine in {ARM_32} or "
    '(platform_machine == "aarch64" and "-v8" in platform_release and python_version < "3.12")'
)
OTHERWISE = (
    f"platform_machine not in {ARM_32} and "
    '(platform_machine != "aarch64" or "-v8" not in platform_release or python_version >= "3.12")'
)
RUNTIME = [
    f"ai-edge-litert; {OTHERWISE}",
    f"numpy; {OTHERWISE}",
    "# pip can't tell 32-bit Raspberry Pi OS from 64-bit, so both get the older runtime below. On a 64-bit one,",
    "# also run `pip install ai-edge-litert`: it is used where it is installed. pyarrow exists there too.",
    f"tflite-runtime; {MAYBE_32_BIT}",
    f"numpy<2; {MAYBE_32_BIT}",
]
REMARKS = {"openpyxl": "  # only for .xlsx files", "pyarrow": f"; {OTHERWISE}  # only for .parquet files"}


def text(packages: tuple[str, ...]) -> str:
    """The runtime, and an encoder's own packages."""
    return "\n".join([*RUNTIME, *(name + REMARKS.get(name, "") for name in packages), ""])
