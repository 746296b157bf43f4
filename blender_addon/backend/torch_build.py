"""Which build of PyTorch suits this machine."""

import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

VERSION = "2.13.0"
INDEX = "https://download.pytorch.org/whl"


@dataclass(frozen=True)
class TorchBuild:
    hardware: str
    variant: str  # the build's folder in PyTorch's index; empty for the one on PyPI
    download_gb: float  # with every other dependency, rounded up
    disk_gb: float  # at the peak, when the downloads and the unpacked files are both there

    def requirement(self, index: str) -> list[str]:
        """Arguments for pip. The variant is spelled out so that pip cannot settle for a larger one."""
        if not self.variant:
            return [f"torch=={VERSION}"]
        return [f"torch=={VERSION}+{self.variant}", f"--extra-index-url={index.rstrip('/')}/{self.variant}"]

    def __str__(self) -> str:
        return (
            f"Downloads PyTorch {VERSION} for {self.hardware} and a few libraries: "
            f"about {self.download_gb:g} GB, and up to {self.disk_gb:g} GB on disk."
        )


APPLE = TorchBuild("Apple silicon", "", 0.2, 1.5)
CPU = TorchBuild("the CPU", "cpu", 0.3, 2)
CUDA_12 = TorchBuild("NVIDIA GPUs (CUDA 12.6)", "cu126", 4, 11)
CUDA_13 = TorchBuild("NVIDIA GPUs (CUDA 13.0)", "cu130", 3, 9)


def choose(device: str) -> TorchBuild:
    if sys.platform == "darwin":
        return APPLE
    return CPU if device == "cpu" else for_nvidia_gpus(nvidia_gpus())


def for_nvidia_gpus(listing: str) -> TorchBuild:
    """`listing` has a line "driver version, compute capability" for each GPU."""
    for driver, capability in re.findall(r"^(\d+)[\d.]*, (\d+\.\d+)", listing, re.MULTILINE):
        if int(driver) >= 580 and float(capability) >= 7.5:
            return CUDA_13
        if int(driver) >= 528 and 5 <= float(capability) < 10:
            return CUDA_12
    return CPU


@cache
def nvidia_gpus() -> str:
    command = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
