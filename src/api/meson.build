sources += files(
  'bind.c', 'describe.c', 'identity.c', 'iterator.c', 'params.c', 'pipeline.c', 'report.c',
  'settings.c', 'yaml.c',
)
libraries += dependency('yaml-0.1')
sources += files('dataset.c', 'pack.c', 'writer.c')
