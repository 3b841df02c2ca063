sources += files(
  'concat.c',
  'join.c',
  'mix.c',
  'shuffle_buffer.c',
  'slice.c',
  'zip.c',
)
subdir('pairing')
