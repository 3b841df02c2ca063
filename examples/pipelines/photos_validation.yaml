# The usual validation recipe for photos. `train` is the training set, whose labels it shares.
- image_folder: {path: $data, classes: $train}
- decode_image
- resize: {size: 256}
- center_crop: {size: 224}
- normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- batch: {size: 64}
