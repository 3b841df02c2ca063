project(
  'feedline', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'buildtype=release', 'debug=true', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-ffp-contract=off', # a fused multiply-add would make the bytes depend on the CPU
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2', '-Wundef',
  '-Wno-missing-field-initializers', '-Wno-unused-parameter',
  language: 'c',
)

public_includes = include_directories('include')
libm = cc.find_library('m')
libdl = cc.find_library('dl')
threads = dependency('threads')

subdir('src')
install_subdir('include/feedline', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'feedline',
  description: 'A dataset pipeline engine for training models',
  libraries: ['-L${libdir}', '-lfeedline'],
)

# The command is declared here so that it is built as build/feedline.
subdir('cli')
cli = executable(
  'feedline', cli_sources,
  dependencies: cli_dependencies,
  install: true,
  install_rpath: get_option('wheel') ? '' : get_option('prefix') / get_option('libdir'),
)

tests = get_option('tests') and not meson.is_subproject()
if get_option('wheel') or tests
  subdir('python')
endif
if not get_option('wheel') and not meson.is_subproject()
  install_man('cli/feedline.1')
  subdir('examples')
endif
if tests
  subdir('bench')
  subdir('tests')
endif
