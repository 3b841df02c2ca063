# build/feedline run examples/pipelines/imagenet_train.yaml
#
# ImageNet training as for torchvision's ResNet-50 V2 weights. The labels come as probabilities,
# already smoothed.
# For your own photos, add data=FOLDER, which has `train` and `val` with a folder for each class.
- variables: {data: ../../build/demo/photos}
- image_folder: {path: $data/train}
- shuffle
- partition
- decode_image
- random_resized_crop: {size: 176}
- random_flip
- trivial_augment: {interpolation: bilinear}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- random_erase: {p: 0.1}
- batch: {size: 128}
- mixup: {alpha: 0.2, cutmix_p: 0.5, cutmix_alpha: 1.0, smoothing: 0.1}
