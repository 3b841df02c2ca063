sources += files('cache.c', 'cache_entries.c', 'cache_index.c', 'deferred.c', 'to_device.c')
sources += files(
  'arrays.c', 'batch.c', 'bucket.c', 'callback.c', 'cast.c', 'classes.c', 'columns.c', 'concat.c',
  'crop.c', 'decode_image.c', 'delay.c', 'extensions.c', 'flip.c', 'idx.c', 'image_folder.c',
  'join.c', 'mix.c', 'normalize.c', 'one_hot.c', 'range.c', 'registry.c', 'resize.c',
  'shuffle_buffer.c', 'slice.c', 'window.c', 'zip.c',
)
sources += files('arrow.c', 'encode_image.c', 'seek_index.c', 'shards.c')
subdir('files')
subdir('augment')
subdir('tables')
subdir('sequences')
