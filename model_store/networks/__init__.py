"""The networks in PyTorch: what training fits, and the reference for every faster runtime.

Shapes: B readers or articles in a batch, N articles in a history, L tokens in an article,
K keywords kept of each, T tokens in a sequence, C gate channels, d the backbone's width.
"""
