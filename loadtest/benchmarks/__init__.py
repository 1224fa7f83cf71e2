"""Speed against the baselines. `python -m loadtest.bench` runs these."""
