sources += files(
  'concat.c',
  'interleave.c',
  'join.c',
  'join_adapter.c',
  'mix.c',
  'repeat.c',
  'shuffle_buffer.c',
  'skip.c',
  'slice.c',
  'take.c',
  'zip.c',
)
