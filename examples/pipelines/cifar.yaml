# Training on CIFAR-10, from the folder of its Python or binary version.
- cifar: {path: $data}
- shuffle
- partition
- random_crop: {size: 32, padding: 4}
- random_flip
- normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.2470, 0.2435, 0.2616]}
- batch: {size: 128}
