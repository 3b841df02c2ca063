sources = []
libraries = [libm, threads]
subdir('core')
subdir('io')
subdir('formats')
subdir('image')
subdir('device')

# The registry lists every descriptor that the files of these two folders define.
lower_layers = sources
sources = []
subdir('shard')
subdir('ops')
sources += custom_target(
  input: sources,
  output: 'operator_list.h',
  command: [find_program('python3'), files('../scripts/list_operators.py'), '@OUTPUT@', '@INPUT@'],
)
sources += lower_layers

subdir('engine')
subdir('autotune')
subdir('api')

# Tests and benchmarks link the archive, where the hidden symbols can still be reached.
internal_includes = [public_includes, include_directories('.')]
archive = static_library(
  'feedline-internal', sources,
  include_directories: internal_includes,
  dependencies: libraries,
  c_args: '-DFDL_VERSION="@0@"'.format(meson.project_version()),
  gnu_symbol_visibility: 'hidden',
  pic: true,
  # A program's debug build should not make its loader ten times slower.
  override_options: meson.is_subproject() ? ['optimization=3'] : [],
)
internal = declare_dependency(
  link_with: archive,
  include_directories: internal_includes,
  dependencies: libraries,
)

libfeedline = library(
  'feedline',
  link_whole: archive,
  dependencies: libraries,
  version: meson.project_version(),
  install: true,
)
feedline = declare_dependency(link_with: libfeedline, include_directories: public_includes)
meson.override_dependency('feedline', feedline)
