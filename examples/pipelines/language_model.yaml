# build/feedline run examples/pipelines/language_model.yaml
#
# Pretraining on GPT-2's tokens: 70% web pages, 20% code and 10% books. The demo's are random.
# For your own, add data=FOLDER, whose folders `web`, `code` and `books` hold .bin files, and
# windows=N, the number of windows to train on.
- variables: {data: ../../build/demo/tokens, windows: 3200}
- mix:
    weights: [7, 2, 1]
    count: $windows
    inputs:
      - [tokens: {path: $data/web, dtype: uint16, length: 1024, vocab_size: 50257}, shuffle]
      - [tokens: {path: $data/code, dtype: uint16, length: 1024, vocab_size: 50257}, shuffle]
      - [tokens: {path: $data/books, dtype: uint16, length: 1024, vocab_size: 50257}, shuffle]
- partition
- batch: {size: 32}
