"""A drop-in replacement for ai_edge_litert.cpu_kernel_mode."""

import enum


class CpuKernelMode(enum.IntEnum):
    """REFERENCE chooses the accelerator `reference`; the others choose `xnnpack`."""

    DELEGATE = 0
    XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2
