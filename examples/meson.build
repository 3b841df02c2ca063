foreach name : ['loop', 'callbacks', 'requests', 'train_mnist']
  executable(name, name + '.c', dependencies: [feedline, libm])
endforeach

mpi = dependency('ompi-c', include_type: 'system', required: get_option('mpi'))
if mpi.found()
  executable('train_mpi', 'train_mpi.c', dependencies: [feedline, libm, mpi])
endif

executable('train_opencl', 'train_opencl.c', dependencies: [feedline, dependency('OpenCL')])
