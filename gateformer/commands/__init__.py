"""The subcommands of `gateformer` that no other package provides."""
