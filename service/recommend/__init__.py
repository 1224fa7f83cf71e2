"""The path of a request: its history, the reader's vector and the explanation."""
