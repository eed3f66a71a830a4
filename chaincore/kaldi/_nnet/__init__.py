"""nnet3 models: read, written and run.

| Form        | What it is                                                  | Made by          |
| StoredModel | every field of the file, from which the file can be written | `parse_model`    |
| Graph       | nodes, whose layers take their parameters from outside      | `compile_model`  |
| Graph       | the same, faster: layers merged, and their parameters fixed | `fused`          |
| Plan        | which frames of which nodes to compute, in what order       | `make_plan`      |

`run_plan` follows a plan with any `ArrayOps`, so NumPy and torch share the plan and the layers.
"""

from chaincore.kaldi._nnet._graph import Graph
from chaincore.kaldi._nnet._network import Nnet, read_graph, read_nnet

__all__ = ["Graph", "Nnet", "read_graph", "read_nnet"]
