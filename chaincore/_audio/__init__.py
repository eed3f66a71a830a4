"""Recordings, and the data folders that list them."""

from chaincore._audio.data_folder import DataFolder

__all__ = ["DataFolder"]
