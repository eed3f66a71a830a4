"""CTC and LF-MMI as JAX losses. Importing this makes `Supervision` a pytree."""

from chaincore._extras import import_extra as _import_extra
from chaincore._pickling import publish as _publish

_import_extra("jax", extra="jax")

from chaincore.jax._ctc import ctc_loss  # noqa: E402
from chaincore.jax._loss import chain_loss  # noqa: E402

__all__ = ["chain_loss", "ctc_loss"]
_publish(globals())
