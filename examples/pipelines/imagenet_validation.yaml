# ImageNet validation to go with imagenet_train.yaml. `train` is the training set, whose labels it
# shares. Rows where `valid` is false only even out the ranks.
- image_folder: {path: $data, classes: $train}
- partition: {remainder: pad}
- decode_image
- resize: {size: 232}
- center_crop: {size: 224}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- batch: {size: 128}
