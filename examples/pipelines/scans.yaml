# build/feedline run examples/pipelines/scans.yaml
#
# 16-bit grey scans at their full depth. A damaged file is listed and left out; the demo has one.
# For your own scans, add data=FOLDER, which has a folder for each class.
- variables: {data: ../../build/demo/scans}
- image_folder: {path: $data, on_error: skip}
- shuffle
- decode_image: {channels: 1, dtype: uint16}
- resize: {size: [256, 256], interpolation: bicubic}
- random_crop: {size: 224}
- normalize: {mean: 0.5, std: 0.25, dtype: float16}
- one_hot
- batch: {size: 16}
