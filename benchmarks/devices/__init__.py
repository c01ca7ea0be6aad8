"""Where files are measured. `open_device` picks a registered device by the start of its address."""

from benchmarks.devices import cortex_m, local, micro, ssh
from benchmarks.devices.device import Device, Job, open_device

__all__ = ["Device", "Job", "cortex_m", "local", "micro", "open_device", "ssh"]
