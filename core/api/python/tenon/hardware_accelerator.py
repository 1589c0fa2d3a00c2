"""A drop-in replacement for ai_edge_litert.hardware_accelerator."""

import enum


class HardwareAccelerator(enum.IntFlag):
    """The kinds of device that a CompiledModel may use."""

    CPU = 1
    GPU = 2
    NPU = 4
