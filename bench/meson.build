executable('decode_floor', 'decode_floor.c', dependencies: internal)
