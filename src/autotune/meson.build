sources += files(
  'bottleneck.c',
  'history.c',
  'learnt.c',
  'model.c',
  'modifier.c',
  'policy.c',
  'sharing.c',
  'tuner.c',
)
