sources += files(
  'check.c',
  'data.c',
  'progress.c',
  'restore.c',
  'save.c',
)
