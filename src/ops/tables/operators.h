#define TABLES_OPERATORS(X) X(csv) X(jsonl) X(text) X(load_file) X(encode_label)
