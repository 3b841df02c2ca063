sources += files(
  'classes.c',
  'extensions.c',
  'image_folder.c',
  'layout.c',
  'metadata.c',
)
