"""Text I/O utilities: decoding, normalization, the length limit, atomic writes and escaping."""
