"""From a network's outputs to words, with a lexicon and a language model."""

from chaincore._extras import import_extra as _import_extra
from chaincore._pickling import publish as _publish

_import_extra("kaldifst", extra="decode")  # or else the error would name the extra `prepare`

from chaincore.decode._decoder import Decoder  # noqa: E402
from chaincore.decode._search import Hypothesis  # noqa: E402

__all__ = ["Decoder", "Hypothesis"]
_publish(globals())
