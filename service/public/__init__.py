"""What stands in for a key when the caller is a browser: tokens, proofs and bounds."""
