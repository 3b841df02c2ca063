# Training on MNIST or Fashion-MNIST, with small shifts and flips.
- idx: {images: $images, labels: $labels}
- shuffle
- random_crop: {size: 28, padding: 1}
- random_flip
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 64}
