# Training on the shards of MNIST or Fashion-MNIST, with small shifts and flips.
- shards: {path: $data}
- shuffle
- random_crop: {size: 28, padding: 1}
- random_flip
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 64}
