sources += files(
  'arrays.c', 'batch.c', 'callback.c', 'cast.c', 'classes.c', 'crop.c', 'decode_image.c',
  'delay.c', 'flip.c', 'idx.c', 'image_folder.c', 'normalize.c', 'one_hot.c', 'range.c',
  'registry.c', 'resize.c', 'select.c', 'window.c',
)
sources += files('encode_image.c', 'shards.c')
