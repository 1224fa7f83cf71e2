"""A fictional newspaper and its simulated readers, to try the product on."""
