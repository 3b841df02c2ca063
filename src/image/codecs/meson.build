sources += files(
  'bmp.c',
  'convert.c',
  'decode.c',
  'dropped_data.c',
  'encode.c',
  'exif.c',
  'gif.c',
  'gif_lzw.c',
  'jpeg.c',
  'jpeg_codes.c',
  'jpeg_memory.c',
  'jpeg_recode.c',
  'jpeg_refiner.c',
  'jpeg_source.c',
  'jpeg_tokens.c',
  'jpeg_transform.c',
  'jpeg_writer.c',
  'orientation.c',
  'png.c',
  'pnm.c',
  'tiff.c',
  'unsupported.c',
  'webp.c',
)
if features['tiff']
  sources += files('tiff_file.c')
endif
libraries += [dependency('libjpeg'), dependency('libpng'), dependency('libgif', version: '>=5.2')]
