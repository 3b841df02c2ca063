sources += files(
  'bind.c', 'dataset.c', 'describe.c', 'identity.c', 'iterator.c', 'pack.c', 'params.c',
  'pipeline.c', 'report.c', 'settings.c', 'table.c', 'writer.c', 'yaml.c',
  'open_classes.c',
)
sources += files('variables.c')
libraries += dependency('yaml-0.1')
