import pytest

jax = pytest.importorskip("jax")
jax.config.update("jax_num_cpu_devices", 4)
# The tests spend their time compiling small programs.
jax.config.update("jax_disable_most_optimizations", True)
