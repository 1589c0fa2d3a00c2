"""A drop-in replacement for ai_edge_litert.options."""

from __future__ import annotations

from dataclasses import dataclass

from tenon.apple_coreai_options import AppleCoreAiComputeUnit, AppleCoreAiOptions
from tenon.cpu_options import CpuKernelMode, CpuOptions
from tenon.gpu_options import GpuOptions
from tenon.hardware_accelerator import HardwareAccelerator
from tenon.intel_openvino_options import IntelOpenVinoGraphBackend, IntelOpenVinoOptions, IntelOpenVinoPerformanceMode
from tenon.qualcomm_options import (
    QualcommBackend,
    QualcommDspPerformanceMode,
    QualcommGraphIOTensorMemType,
    QualcommGraphPriority,
    QualcommHtpPerformanceMode,
    QualcommLogLevel,
    QualcommOptimizationLevel,
    QualcommOptions,
    QualcommProfiling,
)

__all__ = [
    "AppleCoreAiComputeUnit",
    "AppleCoreAiOptions",
    "CpuKernelMode",
    "CpuOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoGraphBackend",
    "IntelOpenVinoOptions",
    "IntelOpenVinoPerformanceMode",
    "Options",
    "QualcommBackend",
    "QualcommDspPerformanceMode",
    "QualcommGraphIOTensorMemType",
    "QualcommGraphPriority",
    "QualcommHtpPerformanceMode",
    "QualcommLogLevel",
    "QualcommOptimizationLevel",
    "QualcommOptions",
    "QualcommProfiling",
]


@dataclass(init=False)
class Options:
    """How to compile one model. A group of options that is not passed has its defaults."""

    hardware_accelerators: HardwareAccelerator
    cpu_options: CpuOptions
    gpu_options: GpuOptions
    qualcomm_options: QualcommOptions
    intel_openvino_options: IntelOpenVinoOptions
    apple_coreai_options: AppleCoreAiOptions

    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: GpuOptions | None = None,
        qualcomm_options: QualcommOptions | None = None,
        intel_openvino_options: IntelOpenVinoOptions | None = None,
        apple_coreai_options: AppleCoreAiOptions | None = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()
        self.qualcomm_options = qualcomm_options or QualcommOptions()
        self.intel_openvino_options = intel_openvino_options or IntelOpenVinoOptions()
        self.apple_coreai_options = apple_coreai_options or AppleCoreAiOptions()

    @classmethod
    def create(cls) -> Options:
        return cls()
