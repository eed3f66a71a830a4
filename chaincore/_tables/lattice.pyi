import numpy as np
from numpy.typing import NDArray

def split_lattice(
    arcs: NDArray[np.void], final_costs: NDArray[np.float32], start: int, batch: int, frames: int
) -> list[tuple[NDArray[np.void], NDArray[np.float32]]]:
    """The arcs and final costs of each sequence in a concatenated FST. Each starts at state 0."""
