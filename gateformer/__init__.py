"""The public Python surface, and the `gateformer` command."""
