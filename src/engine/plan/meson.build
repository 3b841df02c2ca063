sources += files(
  'describe.c',
  'plan.c',
  'planner.c',
  'sampler.c',
  'selectors.c',
)
subdir('passes')
