"""Goes on from the checkpoint in tests/python/stored/, which it wrote when given no arguments.

Each argument is the width of a model to try. A job has one loop, so each is a forked child.
"""

import multiprocessing
import sys

import torch
import torch._dynamo
from python_jobs import report
from torch import nn

import standfast


def train(width, total):
    model = nn.Sequential(nn.Linear(width, 1), nn.BatchNorm1d(1, affine=False))
    optimizer = torch.optim.SGD(model.parameters(), lr=1, momentum=0.5)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    state = {"log": []}
    nn.init.zeros_(model[0].weight)
    nn.init.zeros_(model[0].bias)
    torch.manual_seed(total)
    try:
        job = standfast.protect(model=model, optimizer=optimizer, scheduler=scheduler, state=state)
        for step, x in job.steps([[1.0, 2.0], [4.0, 8.0]], total=total):
            with step:
                optimizer.zero_grad()
                model[0](torch.tensor(x)).sum().backward()
                model[1].running_mean += 1
                state["log"].append((step.index, total))
                optimizer.step()
                scheduler.step()
    except standfast.InvalidArgument as error:
        report("refused", str(error))
    values = {name: tensor.tolist() for name, tensor in model.state_dict().items()}
    report("values", {**values, **state, "seed": torch.initial_seed()})


if len(sys.argv) == 1:
    train(2, total=2)
for width in sys.argv[1:]:
    child = multiprocessing.get_context("fork").Process(target=train, args=(int(width), 3))
    child.start()
    child.join()
