# The package is whole in the build folder too, for the tests and for mypy.
package = python.get_install_dir(pure: false) / 'feedline'
installation = {'install': get_option('wheel'), 'install_dir': package, 'install_tag': 'python-runtime'}

python.extension_module(
  '_native', native_sources,
  dependencies: [feedline, threads, python.dependency(include_type: 'system')],
  link_args: '-Wl,--exclude-libs,ALL',
  install: get_option('wheel'),
  subdir: 'feedline',
)

foreach name : [
  '__init__.py', '_arrays.py', '_arrow.py', '_batched.py', '_chunk_values.py',
  '_cursor.py', '_delivery.py', '_functions.py',
  '_flat_map.py',
  '_lengths.py', '_loader.py', '_native.pyi', '_paths.py', '_picture.py', '_pipeline.py', '_place.py',
  '_randomness.py', '_ranks.py', '_report.py', '_run.py', '_sources.py',
  '_steps.py', '_table.py', '_values.py', '_writer.py', '_yaml.py', 'py.typed',
]
  custom_target(
    input: name, output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
    kwargs: installation,
  )
endforeach

custom_target(
  output: ['_methods.py', '_starts.py'],
  command: [python, generator, cli, '@OUTPUT@'],
  depends: libfeedline,
  build_by_default: true,
  kwargs: installation,
)
