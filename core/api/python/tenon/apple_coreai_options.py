"""A drop-in replacement for ai_edge_litert.apple_coreai_options. Tenon ignores these options."""

import enum
import os
from dataclasses import dataclass

AppleCoreAiComputeUnit = enum.IntEnum("AppleCoreAiComputeUnit", "AUTO CPU GPU NEURAL_ENGINE", start=0)


@dataclass
class AppleCoreAiOptions:
    COMPUTE_UNIT = AppleCoreAiComputeUnit

    compute_unit: AppleCoreAiComputeUnit | None = None
    model_cache_directory: str | os.PathLike[str] | None = None
    keep_model_cache: bool | None = None

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        """Raises TypeError for a field of the wrong type, and ValueError for an invalid value."""
        if self.compute_unit is not None:
            if isinstance(self.compute_unit, bool) or not isinstance(self.compute_unit, int):
                raise TypeError(f"compute_unit is {self.compute_unit!r}; expected an AppleCoreAiComputeUnit")
            self.compute_unit = AppleCoreAiComputeUnit(self.compute_unit)
        if self.model_cache_directory is not None:
            directory = os.fspath(self.model_cache_directory)
            if any(character in directory for character in "\n\r\0"):
                raise ValueError(f"model_cache_directory {directory!r} contains a line break or a null character")
        if not isinstance(self.keep_model_cache, bool | None):
            raise TypeError(f"keep_model_cache is {self.keep_model_cache!r}; expected a bool")
