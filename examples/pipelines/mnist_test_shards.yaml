# Testing on the shards of MNIST or Fashion-MNIST.
- shards: {path: $data}
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 256}
