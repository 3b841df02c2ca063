# build/feedline run examples/pipelines/segmentation.yaml
#
# Semantic segmentation. A mask holds class numbers, and 255 for the loss to ignore.
# For your own data, add data=FOLDER, which is laid out as Pascal VOC's folder VOC2012 is.
- variables: {data: ../../build/demo/segmentation}
- text: {path: $data/ImageSets/Segmentation/train.txt}
- shuffle
- partition
- load_file: {column: text, root: $data/JPEGImages, suffix: .jpg, to: image}
- load_file: {column: text, root: $data/SegmentationClass, suffix: .png, to: mask}
- decode_mask
- decode_image
- random_resized_crop: {size: 480, scale: [0.25, 1], masks: mask}
- random_flip: {masks: mask}
- random_affine: {degrees: 10, interpolation: bilinear, p: 0.5, masks: mask, mask_fill: 255}
- color_jitter: {brightness: 0.2, contrast: 0.2, saturation: 0.2}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- cast: {column: mask, dtype: int64}
- batch: {size: 16}
