"""Trains on an image folder on several ranks, and goes on from its checkpoint if it is run again:

torchrun --standalone --nproc-per-node 2 train_ddp.py [FOLDER CHECKPOINT]
"""

import argparse
import os
from pathlib import Path

import feedline
import torch
from torch import distributed, nn

DEMO = Path(__file__).resolve().parents[1] / "build/demo"  # from scripts/demo


def make_model(class_count: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, class_count),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("checkpoint", nargs="?", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--save-every", type=int, default=5, metavar="STEPS")
    parser.add_argument("--init-method", default="env://")
    args = parser.parse_args()
    if args.folder is None:
        args.folder, args.checkpoint = DEMO / "photos/train", DEMO / "checkpoint.pt"
        print(f"reading {args.folder}")
    elif args.checkpoint is None:
        parser.error("name a checkpoint file too")

    rank, world, local_rank = (
        int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")
    )
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device("cuda", local_rank) if on_gpus else torch.device("cpu")
    backend = "nccl" if on_gpus else "gloo"
    distributed.init_process_group(backend, args.init_method, rank=rank, world_size=world)

    loader = (
        feedline.image_folder(args.folder)
        .shuffle()
        .partition()
        .decode_image()
        .random_resized_crop(32)
        .random_flip()
        .normalize(0.5, 0.25)
        .batch(8)
        .loader("image", "label", device=device)
    )
    torch.manual_seed(0)
    model = make_model(len(loader.classes or [])).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    step = 0
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint, map_location=device)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loader"])
        step = saved["step"]

    def save() -> None:
        parts = {"model": model, "optimizer": optimizer, "loader": loader}
        partial = args.checkpoint.with_suffix(".partial")
        torch.save(
            {"step": step} | {name: part.state_dict() for name, part in parts.items()}, partial
        )
        partial.replace(args.checkpoint)

    parallel = nn.parallel.DistributedDataParallel(model)
    for epoch in range(loader.epoch, args.epochs):
        for images, labels in loader:
            # The ranks' last batches may differ in size, and DDP averages their gradients.
            total = nn.functional.cross_entropy(parallel(images), labels, reduction="sum")
            optimizer.zero_grad()
            torch.autograd.backward(total * world / loader.combined_size)
            optimizer.step()
            step += 1
            if rank == 0 and step % args.save_every == 0:
                save()
                print(
                    f"epoch {epoch}, step {step}: loss {total.item() / len(labels):.3f}", flush=True
                )
    if rank == 0:
        save()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
