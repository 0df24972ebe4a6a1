"""Trains a Transformers language model with an Accelerate loop, and survives the loss of any rank.

    standfast run -n 2 examples/hugging_face.py [--text FILE] [--model distilbert/distilgpt2]

Without --model it builds a tiny GPT-2 over bytes, and downloads nothing. The lines marked
"Standfast" are all that sets it apart from a script for `accelerate launch`.
"""

import argparse
import hashlib
import math
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch.utils.data import DataLoader, TensorDataset
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GPT2Config,
    GPT2LMHeadModel,
    get_scheduler,
)

import standfast

CONTEXT = 64
HELD_OUT = 20  # One piece of the text in so many.


def positive(word: str) -> int:
    if (number := int(word)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train a causal language model.")
    parser.add_argument("--text", type=Path, help="a UTF-8 file; by default Standfast's manual")
    parser.add_argument("--model", help="a pretrained model's name or folder")
    parser.add_argument("--output", type=Path, help="a folder to save the model in, each epoch")
    parser.add_argument("--epochs", type=positive, default=2)
    parser.add_argument("--batch", type=positive, default=8)
    parser.add_argument("--accumulate", type=positive, default=2, help="batches for one update")
    parser.add_argument("--lr", type=float, help="by default 3e-3, or 5e-5 with --model")
    return parser.parse_args()


def read_text(path: Path | None) -> str:
    paths = [path] if path else sorted(Path(__file__).parents[1].glob("docs/*.md"))
    try:
        return "".join(each.read_text(encoding="utf-8-sig") for each in paths)
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}")
    except UnicodeDecodeError:
        sys.exit(f"cannot read {path}: it is not UTF-8 text")


def load(name: str | None, text: str) -> tuple[Any, list[int]]:
    """The model, and the text in its tokens."""
    if name is None:
        sizes: dict[str, Any] = {"n_positions": CONTEXT, "n_embd": 64, "n_layer": 2, "n_head": 4}
        config = GPT2Config(vocab_size=256, bos_token_id=0, eos_token_id=0, **sizes)
        return GPT2LMHeadModel(config), list(text.encode())
    try:
        tokens = AutoTokenizer.from_pretrained(name)(text, verbose=False)["input_ids"]
        return AutoModelForCausalLM.from_pretrained(name), tokens
    except (OSError, ValueError) as error:
        sys.exit(f"cannot load {name}: {error}")


def split(tokens: list[int]) -> tuple[TensorDataset, TensorDataset]:
    """Pieces to train on, and others to evaluate with."""
    if len(tokens) < 2 * CONTEXT:
        sys.exit(
            f"the text is too short: it has {len(tokens)} tokens, and {2 * CONTEXT} are needed"
        )
    pieces = torch.tensor(tokens).unfold(0, CONTEXT, CONTEXT)
    held_out = torch.arange(len(pieces)) % HELD_OUT == 0
    return TensorDataset(pieces[~held_out]), TensorDataset(pieces[held_out])


def fingerprint(model: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for parameter in model.parameters():
        digest.update(parameter.detach().flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()[:16]


def main() -> None:
    args = parse_arguments()
    dist.init_process_group("standfast")  # Standfast
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=args.accumulate)
    set_seed(0, device_specific=True)

    model, tokens = load(args.model, read_text(args.text))
    training, held_out = split(tokens)
    loader = DataLoader(training, args.batch, shuffle=True)
    optimizer = torch.optim.AdamW(model.parameters(), args.lr or (5e-5 if args.model else 3e-3))
    # Accelerate steps a scheduler once for each rank.
    ranks = accelerator.num_processes
    updates = args.epochs * math.ceil(len(loader) / ranks / args.accumulate) * ranks
    scheduler = get_scheduler("cosine", optimizer, updates // 10, updates)
    model, optimizer, loader, held_out_loader, scheduler = accelerator.prepare(
        model, optimizer, loader, DataLoader(held_out, args.batch), scheduler
    )

    def evaluate_and_save(step: standfast.Step) -> None:
        model.eval()
        losses = []
        for (pieces,) in held_out_loader:
            with torch.no_grad():
                logits = model(input_ids=pieces).logits[:, :-1].transpose(1, 2)
            loss = torch.nn.functional.cross_entropy(logits, pieces[:, 1:], reduction="none")
            losses.append(accelerator.gather_for_metrics(loss.mean(1)))
        every = torch.cat(losses)
        accelerator.print(f"epoch {step.epoch}  loss {every.mean():.6f} on {len(every)} pieces")
        if args.output:
            accelerator.unwrap_model(model).save_pretrained(
                args.output, is_main_process=accelerator.is_main_process
            )

    job = standfast.protect(model=model, optimizer=optimizer, scheduler=scheduler)  # Standfast
    job.after(evaluate_and_save, every="epoch")  # Standfast
    steps = job.steps(loader, epochs=args.epochs, batches=args.accumulate)  # Standfast
    for step, batches in steps:  # Standfast
        with step:  # Standfast
            model.train()
            for (pieces,) in batches:  # Standfast
                with accelerator.accumulate(model):
                    loss = model(input_ids=pieces, labels=pieces).loss
                    accelerator.backward(loss)
                    if accelerator.sync_gradients:
                        accelerator.clip_grad_norm_(model.parameters(), 1.0)
                    optimizer.step()
                    scheduler.step()
                    optimizer.zero_grad()
        if step.committed and step.index % 20 == 0:  # Standfast
            accelerator.print(f"step {step.index:4}  loss {loss.item():.4f}")

    print(f"rank {accelerator.process_index} ends with hash {fingerprint(model)}", flush=True)
    accelerator.end_training()


if __name__ == "__main__":
    main()
