# build/feedline run examples/pipelines/photos.yaml
#
# The usual training recipe for photos.
# For your own photos, add data=FOLDER, which has a folder for each class.
- variables: {data: ../../build/demo/photos-repeated}
- image_folder: {path: $data}
- shuffle
- partition
- decode_image
- random_resized_crop: {size: 224}
- random_flip
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- batch: {size: 64}
