"""The paper's studies: their variants, training runs, results and reports."""
