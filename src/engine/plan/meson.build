sources += files(
  'content.c',
  'describe.c',
  'plan.c',
  'planner.c',
  'sampler.c',
  'selectors.c',
)
subdir('passes')
