"""Tables: delimited text, header detection, and the columns of the glosses, texts and ids."""
