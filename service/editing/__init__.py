"""What lets many editors work at once: conditions on a write, and a journal that can be undone."""
