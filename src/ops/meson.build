sources += files(
  'arrays.c', 'arrow.c', 'batch.c', 'bucket.c', 'cache.c', 'cache_entries.c', 'cache_index.c',
  'callback.c', 'cast.c', 'classes.c', 'columns.c', 'concat.c', 'crop.c', 'decode_image.c',
  'deferred.c', 'delay.c', 'encode_image.c', 'extensions.c', 'flip.c', 'folder_layout.c',
  'folder_metadata.c', 'held_out.c', 'idx.c', 'image_folder.c', 'join.c', 'mix.c', 'normalize.c',
  'one_hot.c', 'path_hints.c', 'range.c', 'registry.c', 'resize.c', 'seek_index.c', 'shards.c',
  'shuffle_buffer.c', 'slice.c', 'to_device.c', 'window.c', 'zip.c',
)
subdir('augment')
subdir('files')
subdir('pairing')
subdir('sequences')
subdir('tables')
