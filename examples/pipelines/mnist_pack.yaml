# What `feedline pack` stores of MNIST or Fashion-MNIST: the images and labels as they are.
- idx: {images: $images, labels: $labels}
