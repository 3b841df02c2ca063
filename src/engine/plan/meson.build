sources += files(
  'content.c',
  'plan.c',
  'planner.c',
  'sampler.c',
)
subdir('passes')
