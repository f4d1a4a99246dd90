"""Training: configuration, data, corpus statistics, the training loop, and resumable runs."""
