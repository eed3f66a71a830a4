"""Run by torchrun: saves the gradients that DDP gives each rank, in the folder named."""

import sys
import warnings

import torch
import torch.distributed as dist

import chaincore as cc
from chaincore.torch import chain_loss, ctc_loss
from tests.graphs import linear, to_sup
from tests.training import DEN, OPTS, PDFS, make_case

SHARDS = (slice(0, 1), slice(1, 3))


def make_model():
    torch.manual_seed(0)
    return torch.nn.Linear(PDFS, 2 * PDFS)


def make_batches():
    """In the second, all of rank 0's sequences fail."""
    case = make_case()
    too_short = cc.Supervision.merge([to_sup([linear([1, 2, 3])], [2]), case.sup[1:]])
    return [(torch.tensor(case.y), sup) for sup in (case.sup, too_short)]


def score(model, features, sup, **options):
    y, logits = model(features).chunk(2, dim=2)
    return chain_loss(OPTS, DEN, sup, y, logits.log_softmax(2), **options)


def ctc_of(model, rows):
    """The second target does not fit its frames."""
    features, ids = torch.tensor(make_case().y[:2]), torch.tensor([[1, 2], [3, 3]])
    log_probs = model(features[rows]).log_softmax(2).transpose(0, 1)
    return ctc_loss(log_probs, ids[rows], [12, 2][rows], [2, 2][rows], zero_infinity=True)


def main(folder):
    warnings.simplefilter("ignore", cc.ChainWarning)
    dist.init_process_group("gloo")
    rank, gradients = dist.get_rank(), []
    model = torch.nn.parallel.DistributedDataParallel(make_model())
    for features, sup in make_batches():
        shard = features[SHARDS[rank]], sup[SHARDS[rank]]
        loss, details = score(model, *shard, reduction="sum", return_details=True)
        frames = details.tot_weight.clone()
        dist.all_reduce(frames)
        model.zero_grad()
        (loss * dist.get_world_size() / frames).backward()
        gradients.append(model.module.weight.grad)
        if rank == 0:
            with torch.no_grad():
                score(model.module, features, sup)
    model.zero_grad()
    ctc_of(model, slice(rank, rank + 1)).backward()
    gradients.append(model.module.weight.grad)
    torch.save(gradients, f"{folder}/{rank}.pt")
    del model  # if DDP outlives the process group, gloo can deadlock as it is freed
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
