# Training on the shards of MNIST or Fashion-MNIST, from a cache on the device if there is one.
- shards: {path: $data}
- shuffle
- cache
- random_crop: {size: 28, padding: 1}
- random_flip
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 128}
