# Pretraining on GPT-2's tokens: 70% web pages, 20% code and 10% books, for $windows windows in all.
- mix:
    weights: [7, 2, 1]
    count: $windows
    inputs:
      - [tokens: {path: $web, dtype: uint16, length: 1024, vocab_size: 50257}, shuffle]
      - [tokens: {path: $code, dtype: uint16, length: 1024, vocab_size: 50257}, shuffle]
      - [tokens: {path: $books, dtype: uint16, length: 1024, vocab_size: 50257}, shuffle]
- partition
- batch: {size: 32}
