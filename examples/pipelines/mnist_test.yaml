# Testing on MNIST or Fashion-MNIST.
- idx: {images: $images, labels: $labels}
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 256}
