# build/feedline run examples/pipelines/mnist_test.yaml
#
# Testing on Fashion-MNIST.
# For another dataset in MNIST's format, add data=FOLDER, which has its four .gz files.
- variables: {data: ../../build/demo/fashion-mnist}
- idx: {images: $data/t10k-images-idx3-ubyte.gz, labels: $data/t10k-labels-idx1-ubyte.gz}
- normalize: {mean: 0.286, std: 0.353}
- batch: {size: 256}
