# Semantic segmentation. `names` is a text file with a name on each line, as in Pascal VOC. The folder
# `images` has NAME.jpg, and `masks` has NAME.png of class numbers, with 255 for the loss to ignore.
- text: {path: $names}
- shuffle
- partition
- load_file: {column: text, root: $images, suffix: .jpg, to: image}
- load_file: {column: text, root: $masks, suffix: .png, to: mask}
- decode_mask
- decode_image
- random_resized_crop: {size: 480, scale: [0.25, 1], masks: mask}
- random_flip: {masks: mask}
- random_affine: {degrees: 10, interpolation: bilinear, p: 0.5, masks: mask, mask_fill: 255}
- color_jitter: {brightness: 0.2, contrast: 0.2, saturation: 0.2}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- cast: {column: mask, dtype: int64}
- batch: {size: 16}
