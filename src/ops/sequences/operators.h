#define SEQUENCES_OPERATORS(X) X(truncate) X(pack_sequences)
