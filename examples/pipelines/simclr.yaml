# build/feedline run examples/pipelines/simclr.yaml
#
# SimCLR's two views of each photo, `image` and `view`, which have draws of their own.
# For your own photos, add data=FOLDER, which has a folder for each class.
- variables: {data: ../../build/demo/photos/train}
- image_folder: {path: $data}
- shuffle
- partition
- decode_image
- copy: {to: view}

- random_resized_crop: {size: 224}
- random_flip
- color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2, p: 0.8}
- random_grayscale: {p: 0.2}
- gaussian_blur: {kernel_size: 23, p: 0.5}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

- random_resized_crop: {column: view, size: 224}
- random_flip: {column: view}
- color_jitter: {column: view, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2, p: 0.8}
- random_grayscale: {column: view, p: 0.2}
- gaussian_blur: {column: view, kernel_size: 23, p: 0.5}
- normalize: {column: view, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

- batch: {size: 64}
