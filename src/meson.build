sources = []
libraries = [libm, libdl, threads]

# Libraries that are loaded on first use, and not linked: see core/library.h. Each line gives the
# feature in meson_options.txt, the name after -l, the name for pkg-config, and the oldest version.
optional_libraries = [
  ['archive', 'archive', 'libarchive', '3'],
  ['http', 'curl', 'libcurl', '7.87'],
  ['http', 'expat', 'expat', '2'],
  ['show', 'cairo', 'cairo', '1'],
  ['tiff', 'tiff', 'libtiff-4', '4.5'],
  ['webp', 'webpdemux', 'libwebpdemux', '0.5'],
]
objdump = find_program('objdump')
optional_config = configuration_data()
optional_config.set10('FDL_WHEEL', get_option('wheel'))
empty_source = configure_file(output: 'empty.c', command: 'true', capture: true)
stub_folder = ''
if get_option('wheel')
  stub_folder = import('python').find_installation('python3').get_install_dir(pure: false) / 'feedline'
endif
features = {}
optional_headers = [declare_dependency(include_directories: '.')]
foreach line : optional_libraries
  found = dependency(line[2], version: '>=' + line[3], required: get_option(line[0]),
                     method: 'pkg-config', include_type: 'system')
  features += {line[0]: features.get(line[0], true) and found.found()}
  optional_config.set10('FDL_WITH_' + line[0].to_upper(), features[line[0]])
  if not found.found()
    continue
  endif
  optional_headers += found.partial_dependency(compile_args: true, includes: true)
  file = found.get_variable('libdir') / 'lib@0@.so'.format(line[1])
  soname = run_command(objdump, '-p', file, check: true).stdout().split('SONAME')[1].split()[0]
  optional_config.set_quoted('FDL_LIB@0@_FILE'.format(line[1].to_upper()), soname)
  # The stub is an empty module that links the library. Tools that copy what a file links, such as
  # auditwheel, find the library through it.
  shared_module(
    soname.split('.so')[0] + '-stub', empty_source, name_prefix: '',
    link_args: '-Wl,--no-as-needed', dependencies: found,
    install: get_option('wheel'), install_dir: stub_folder, install_tag: 'python-runtime',
  )
endforeach
configure_file(output: 'optional_libraries.h', configuration: optional_config)
libraries += optional_headers
summary(features, section: 'Features', bool_yn: true)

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
  # As a subproject, Feedline stays optimised in a debug build, or it would be ten times slower.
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
