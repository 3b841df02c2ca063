subdir('codecs')
subdir('jpeg')
subdir('kernels')
subdir('program')
