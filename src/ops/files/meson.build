sources += files('recognise.c', 'source.c', 'tfrecord.c', 'webdataset.c')
