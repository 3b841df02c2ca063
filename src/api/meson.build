sources += files(
  'bind.c',
  'dataset.c',
  'describe.c',
  'identity.c',
  'iterator.c',
  'open_classes.c',
  'pack.c',
  'params.c',
  'pipeline.c',
  'print_plan.c',
  'report.c',
  'settings.c',
  'table.c',
  'variables.c',
  'writer.c',
  'yaml.c',
)
libraries += dependency('yaml-0.1')
