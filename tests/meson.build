test_dependencies = [internal, dependency('check')]
support = declare_dependency(
  link_whole: static_library(
    'support', 'support/suite.c',
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: test_dependencies,
  ),
  include_directories: include_directories('.'),
  dependencies: test_dependencies,
)

# Each entry is a program's name, then its sources.
programs = []
subdir('image')

foreach program : programs
  test(
    program[0],
    executable('test_' + program[0], program[1], dependencies: support),
    protocol: 'tap',
    timeout: 900,
  )
endforeach
