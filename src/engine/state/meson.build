sources += files(
  'check.c',
  'data.c',
  'origin.c',
  'progress.c',
  'restore.c',
  'save.c',
)
