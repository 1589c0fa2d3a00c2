"""A drop-in replacement for ai_edge_litert.environment."""

from __future__ import annotations

import dataclasses
import enum
import os
from typing import Self


class LogSeverity(enum.IntEnum):
    DEBUG = -1
    VERBOSE = 0
    INFO = 1
    WARNING = 2
    ERROR = 3
    SILENT = 4


@dataclasses.dataclass(frozen=True)
class EnvironmentOptions:
    """The three paths locate LiteRT's libraries, and are ignored.

    `compiler_cache_dir` is the option `cache_dir`. A `min_logger_severity` above WARNING silences events.
    """

    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""
    min_logger_severity: LogSeverity | None = None


class Environment:
    """Options that several compiled models share. Closing it does not affect the models that were made with it."""

    def __init__(self, capsule: object, options: EnvironmentOptions) -> None:
        self._capsule, self._options = capsule, options

    @classmethod
    def create(
        cls,
        options: EnvironmentOptions | str | None = None,
        *,
        runtime_path: str | None = None,
        compiler_plugin_path: str = "",
        dispatch_library_path: str = "",
        compiler_cache_dir: str = "",
        min_logger_severity: LogSeverity | None = None,
    ) -> Self:
        """Takes either `options` or the keywords. A string for `options` is the runtime path."""
        if isinstance(options, str):
            if runtime_path is not None:
                raise ValueError("runtime_path was provided twice.")
            options, runtime_path = None, options
        keywords = EnvironmentOptions(
            runtime_path, compiler_plugin_path, dispatch_library_path, compiler_cache_dir, min_logger_severity
        )
        if options is not None and keywords != EnvironmentOptions():
            raise ValueError("Pass either options or environment path shortcuts.")
        options = options or keywords
        if options.min_logger_severity is not None:
            LogSeverity(options.min_logger_severity)  # Raises ValueError for an unknown severity.
        runtime_path = options.runtime_path or os.path.dirname(__file__)
        return cls(object(), dataclasses.replace(options, runtime_path=runtime_path))

    @property
    def options(self) -> EnvironmentOptions:
        return self._options

    @property
    def capsule(self) -> object:
        """An opaque handle. Raises ValueError after `close`."""
        if self._capsule is None:
            raise ValueError("Environment is no longer valid")
        return self._capsule

    def close(self) -> None:
        self._capsule = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
