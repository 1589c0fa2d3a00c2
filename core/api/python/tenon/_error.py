"""How Tenon reports what failed, and what it worked around."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenon._native import Event


class Error(RuntimeError):
    """A failure in Tenon.

    `code` is "invalid_input", "invalid_model", "unsupported", "not_found", "out_of_memory", "device_lost",
    "limit_exceeded", "cancelled" or "internal".
    """

    def __init__(self, message: str, code: str = "invalid_input") -> None:
        super().__init__(message)
        self.code = code


def warn_about_event(event: Event) -> None:
    """The default for the option `on_event`."""
    warnings.warn(event.message, RuntimeWarning, stacklevel=2)


def raise_if_task_cancelled() -> None:
    """Called during a run on the main thread, after the signal handlers.

    On Ctrl-C, asyncio.run cancels its task instead of raising KeyboardInterrupt. A blocking run has no `await` at which
    to receive the cancellation, so this delivers it.
    """
    asyncio = sys.modules.get("asyncio")
    # Task.cancelling() would also count a cancellation that the task has received and is cleaning up after.
    if asyncio and asyncio._get_running_loop() and getattr(asyncio.current_task(), "_must_cancel", False):
        raise asyncio.CancelledError
