# build/feedline run examples/pipelines/imagenet_validation.yaml
#
# ImageNet validation to go with imagenet_train.yaml. Rows where `valid` is false only even out the
# ranks.
# For your own photos, add data=FOLDER, which has `train` and `val` with a folder for each class.
- variables: {data: ../../build/demo/photos}
- image_folder: {path: $data/val, classes: $data/train}
- partition: {remainder: pad}
- decode_image
- resize: {size: 232}
- center_crop: {size: 224}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- batch: {size: 128}
