subdir('codecs')
subdir('jpeg')
subdir('kernels')
