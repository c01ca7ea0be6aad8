"""Whether there is a GPU, found without TensorFlow."""

import ctypes

from catalogue.isolation import Crashed, Report, isolated

DRIVER = "libcuda.so.1"  # WSL and containers have it too, though they may have no /dev/nvidia0


def has_gpu() -> bool:
    """Whether NVIDIA's driver offers a GPU that CUDA_VISIBLE_DEVICES does not hide."""
    try:
        ctypes.CDLL(DRIVER)
        # Asked in a worker: a process that has started CUDA can no longer hide GPUs, nor fork.
        return any(event["gpus"] for event in isolated(f"{__name__}:_count", {"driver": DRIVER}))
    except (OSError, Crashed):
        return False


def _count(report: Report, driver: str) -> None:
    cuda, count = ctypes.CDLL(driver), ctypes.c_int()
    failed = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    report(gpus=0 if failed else count.value)
