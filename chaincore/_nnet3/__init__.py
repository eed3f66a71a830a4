"""nnet3 models: read, written and run.

| Form        | What it is                                                  | Made by          |
| StoredModel | every field of the file, from which the file can be written | `parse_model`    |
| Graph       | nodes, whose layers take their parameters from outside      | `compile_model`  |
| Graph       | the same, faster: layers merged, and their parameters fixed | `fused`          |
| Plan        | which frames of which nodes to compute, in what order       | `make_plan`      |

`run_plan` follows a plan with any `ArrayOps`, so NumPy and torch share the plan and the layers.
"""

from chaincore._nnet3.compile import compile_model
from chaincore._nnet3.frames import Frames, Times
from chaincore._nnet3.graph import Graph, Node
from chaincore._nnet3.layers import BatchNorm, Call, Layer, Normalize, NormOfGroups
from chaincore._nnet3.network import Nnet, read_graph, read_nnet, stored_model
from chaincore._nnet3.ops import Indexes
from chaincore._nnet3.parameters import is_trainable, with_parameters
from chaincore._nnet3.plan import Plan
from chaincore._nnet3.requests import Context, Planner
from chaincore._nnet3.run import run_plan
from chaincore._nnet3.stored import Component, StoredModel, parse_model
from chaincore._nnet3.transition_model import (
    StoredTransitions,
    Topology,
    TransitionModel,
    parse_stored_transitions,
    parse_transition_model,
    read_transition_model,
)
from chaincore._nnet3.writer import model_bytes, write_model

__all__ = [
    "BatchNorm",
    "Call",
    "Component",
    "Context",
    "Frames",
    "Graph",
    "Indexes",
    "Layer",
    "Nnet",
    "Node",
    "NormOfGroups",
    "Normalize",
    "Plan",
    "Planner",
    "StoredModel",
    "StoredTransitions",
    "Times",
    "Topology",
    "TransitionModel",
    "compile_model",
    "is_trainable",
    "model_bytes",
    "parse_model",
    "parse_stored_transitions",
    "parse_transition_model",
    "read_graph",
    "read_nnet",
    "read_transition_model",
    "run_plan",
    "stored_model",
    "with_parameters",
    "write_model",
]
