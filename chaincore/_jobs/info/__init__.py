"""The work of `chaincore info`."""

from chaincore._jobs.info.files import describe

__all__ = ["describe"]
