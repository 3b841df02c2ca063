# build/feedline run examples/pipelines/photos_validation.yaml
#
# The usual validation recipe for photos. Classes are numbered as in the training set.
# For your own photos, add data=FOLDER, which has `train` and `val` with a folder for each class.
- variables: {data: ../../build/demo/photos}
- image_folder: {path: $data/val, classes: $data/train}
- decode_image
- resize: {size: 256}
- center_crop: {size: 224}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- batch: {size: 64}
