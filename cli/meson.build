cli_sources = files(
  'arguments.c', 'columns.c', 'dataset.c', 'dedup.c', 'devices.c', 'dump.c', 'job.c', 'json.c',
  'live.c', 'main.c', 'npy.c', 'ops.c', 'pack.c', 'plan.c', 'run.c', 'sheet.c', 'show.c',
  'summary.c',
)
# The library hides its loader, so the command has its own copy, with which it loads cairo.
cli_sources += files('../src/core/library.c')
cli_dependencies = [feedline, libm, libdl, threads, optional_headers]
foreach name : ['glib-2.0', 'jansson', 'libxxhash']
  cli_dependencies += dependency(name, include_type: 'system')
endforeach
