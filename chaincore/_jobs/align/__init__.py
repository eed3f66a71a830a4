"""The work of `chaincore align`.

To add an output format, write a `Report` in reports.py and name it in `FORMATS` of destinations.py.
"""

from chaincore._jobs.align.destinations import FORMATS, Destinations
from chaincore._jobs.align.job import Settings
from chaincore._jobs.align.run import align_corpus

__all__ = ["FORMATS", "Destinations", "Settings", "align_corpus"]
