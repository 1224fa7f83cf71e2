"""The offline side: read data, fit the networks, write a bundle and evaluate it."""
