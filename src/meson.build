sources = []
libraries = [libm, threads]
subdir('core')
subdir('image')

# Tests and benchmarks link the archive, where the hidden symbols can still be reached.
internal_includes = [public_includes, include_directories('.')]
archive = static_library(
  'feedline-internal', sources,
  include_directories: internal_includes,
  dependencies: libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internal = declare_dependency(
  link_with: archive,
  include_directories: internal_includes,
  dependencies: libraries,
)
