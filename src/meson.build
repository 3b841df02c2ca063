sources = []
libraries = [libm, threads]
subdir('core')
subdir('io')
subdir('formats')
subdir('image')
subdir('device')
subdir('shard')
subdir('ops')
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
