"""Fine-tunes a ResNet on an image folder: python finetune.py [FOLDER]. It needs torch and timm."""

import argparse
from pathlib import Path

import feedline
import timm
import torch

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DEMO = Path(__file__).resolve().parents[1] / "build/demo/photos/train"  # from scripts/demo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=DEMO, help="with a folder for each class")
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--size", type=int, default=224)
    args = parser.parse_args()
    print(f"reading {args.folder}")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    photos = feedline.image_folder(args.folder)
    parts = {"train": 0.8, "val": 0.2}
    train = (
        photos.split(parts, "train", stratify="label")
        .shuffle()
        .decode_image()
        .random_resized_crop(args.size)
        .random_flip()
        .normalize(MEAN, STD)
        .batch(16, drop_last=True)
        .loader("image", "label", device=device)
    )
    val = (
        photos.split(parts, "val", stratify="label")
        .decode_image()
        .resize(args.size * 8 // 7)
        .center_crop(args.size)
        .normalize(MEAN, STD)
        .batch(64)
        .loader("image", "label", device=device)
    )

    torch.manual_seed(0)
    classes = train.classes or []
    model = timm.create_model(args.model, pretrained=True, num_classes=len(classes)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, args.epochs * len(train))
    for epoch in range(args.epochs):
        model.train()
        for images, labels in train:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()

        model.eval()
        with torch.no_grad():
            right = sum(int((model(images).argmax(1) == labels).sum()) for images, labels in val)
        print(f"epoch {epoch}: accuracy {right / len(val.dataset):.3f}")
    print(train.report())


if __name__ == "__main__":
    main()
