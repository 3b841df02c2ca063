cli_sources = files(
  'dump.c', 'job.c', 'json.c', 'live.c', 'main.c', 'npy.c', 'ops.c', 'plan.c', 'run.c', 'sheet.c', 'show.c',
  'summary.c',
)
cli_sources += files('dataset.c', 'dedup.c', 'devices.c', 'pack.c')
cli_dependencies = [feedline, libm, threads]
foreach name : ['cairo', 'glib-2.0', 'jansson', 'libxxhash']
  cli_dependencies += dependency(name, include_type: 'system')
endforeach
