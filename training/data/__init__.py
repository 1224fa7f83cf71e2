"""MIND and click logs as histories and slates, in the columns that training reads."""
