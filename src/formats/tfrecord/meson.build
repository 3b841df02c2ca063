sources += files(
  'example.c',
  'features.c',
  'tfrecord.c',
)
