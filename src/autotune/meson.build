sources += files(
  'bottleneck.c',
  'history.c',
  'model.c',
  'modifier.c',
  'policy.c',
  'sharing.c',
  'tuner.c',
  'tuning_file.c',
)
