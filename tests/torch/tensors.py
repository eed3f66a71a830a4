import torch

HAS_FULLGRAPH = torch.__version__ >= "2.12"


def leaves(case, dtype=torch.float32):
    """The case's two outputs, ready to collect gradients."""
    return [torch.tensor(output, dtype=dtype, requires_grad=True) for output in (case.y, case.xent)]
