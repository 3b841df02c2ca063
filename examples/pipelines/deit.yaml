# build/feedline run examples/pipelines/deit.yaml
#
# DeiT's augmentation, with torchvision's RandAugment. Each batch gets either mixup or cutmix, and
# its labels come as probabilities, already smoothed.
# For your own photos, add data=FOLDER, which has a folder for each class.
- variables: {data: ../../build/demo/photos/train}
- image_folder: {path: $data}
- shuffle
- partition
- decode_image
- random_resized_crop: {size: 224, interpolation: bicubic}
- random_flip
- rand_augment: {num_ops: 2, magnitude: 9, interpolation: bilinear, fill: [124, 116, 104]}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- random_erase: {p: 0.25, noise: true}
- batch: {size: 64}
- mixup: {alpha: 0.8, cutmix_p: 0.5, cutmix_alpha: 1.0, smoothing: 0.1}
