import pytest

jax = pytest.importorskip("jax")
jax.config.update("jax_num_cpu_devices", 4)
