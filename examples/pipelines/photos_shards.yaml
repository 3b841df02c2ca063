# build/feedline run examples/pipelines/photos_shards.yaml
#
# The recipe of photos.yaml on packed shards, which carry the seek index of each JPEG.
# For your own photos, run `feedline pack FOLDER SHARDS`, and add data=SHARDS.
- variables: {data: ../../build/demo/photos.shards}
- shards: {path: $data}
- shuffle
- partition
- decode_image
- random_resized_crop: {size: 224}
- random_flip
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- batch: {size: 64}
