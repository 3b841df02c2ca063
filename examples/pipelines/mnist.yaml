# build/feedline run examples/pipelines/mnist.yaml
#
# Training on Fashion-MNIST with small shifts and flips, from a cache on the device if there is one.
# For another dataset in MNIST's format, add data=FOLDER, which has its four .gz files.
- variables: {data: ../../build/demo/fashion-mnist}
- idx: {images: $data/train-images-idx3-ubyte.gz, labels: $data/train-labels-idx1-ubyte.gz}
- partition
- shuffle
- cache
- random_crop: {size: 28, padding: 1}
- random_flip
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 64}
