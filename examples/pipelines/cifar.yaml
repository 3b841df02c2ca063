# build/feedline run examples/pipelines/cifar.yaml
#
# Training on CIFAR-10. The demo has small photos in the same format.
# For the real dataset, add data=FOLDER, the folder of its Python or binary version.
- variables: {data: ../../build/demo/cifar}
- cifar: {path: $data}
- shuffle
- partition
- random_crop: {size: 32, padding: 4}
- random_flip
- normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.2470, 0.2435, 0.2616]}
- batch: {size: 128}
