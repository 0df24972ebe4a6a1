"""Trains one model in Accelerate's own loop and another in a protected one, and tries loaders."""

import torch
import torch.distributed as dist
from accelerate import Accelerator, skip_first_batches
from accelerate.data_loader import prepare_data_loader
from python_jobs import raised, report
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

import standfast
from standfast.torch._accelerate import Accelerated

dist.init_process_group("standfast")
accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)
SAMPLES = torch.arange(29.0)[:, None]  # Eight batches for each rank, the last one padded.


def prepare():
    torch.manual_seed(0)
    model = nn.Linear(1, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    return accelerator.prepare(model, optimizer, scheduler, DataLoader(SAMPLES, 2))


def train(batch):
    with accelerator.accumulate(model):
        accelerator.backward(model(batch).square().mean())
        log.append([accelerator.sync_gradients, accelerator.gather_for_metrics(batch).tolist()])
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()


def report_training(topic):
    report(topic, [[each.tolist() for each in model.parameters()], scheduler.state_dict(), log])


class Stream(IterableDataset):
    def __iter__(self):
        return iter(range(12))


class Resumable(Stream):
    def state_dict(self):
        return {}

    def load_state_dict(self, saved):
        pass


def undispatched(dataset):
    options = {"dispatch_batches": False, "use_stateful_dataloader": True}
    return prepare_data_loader(DataLoader(dataset, 2), **options)


def samples_of(loader, count):
    batches = Accelerated({}).batches(loader)
    found = [each for index in range(count) for each in batches.fetch(index, count).tolist()]
    loader.end()
    return found


torch.manual_seed(accelerator.process_index)  # So each rank alone would shuffle in another way.
shuffled = {
    str(seedable): prepare_data_loader(
        DataLoader(range(12), 2, True), use_seedable_sampler=seedable
    )
    for seedable in (False, True)
}
loaders = {**shuffled, "stream": undispatched(Stream())}
report("samples", {name: samples_of(loader, 6) for name, loader in loaders.items()})
refused = [
    accelerator.prepare(DataLoader(Stream())),
    skip_first_batches(shuffled["False"], 1),
    undispatched(Resumable()),
]
report("refusals", [str(raised(Accelerated({}).batches, loader)) for loader in refused])
report("no lists", str(raised(lambda: list(standfast.protect().steps(shuffled["True"], total=1)))))

model, optimizer, scheduler, loader = prepare()
log = []
for _ in range(2):
    for batch in loader:
        train(batch)
report_training("plain")

model, optimizer, scheduler, loader = prepare()
log, faults = [], {1, 2}
pieces = {"model": model, "optimizer": optimizer, "scheduler": scheduler, "loader": loader}
job = standfast.protect(**pieces, state={"log": log})
for step, batches in job.steps(loader, epochs=2, batches=3):
    with step:
        for batch in batches:
            train(batch)
            if accelerator.process_index == 1 and step.index in faults:
                faults.remove(step.index)
                job.report("link")  # It skips the step's other batches, on this rank alone.
report_training("protected")
