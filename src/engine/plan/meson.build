sources += files(
  'content.c',
  'plan.c',
  'region.c',
)
