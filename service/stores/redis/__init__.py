"""The store that instances share. `keys.py` has its layout, and `script.lua` its one script."""
