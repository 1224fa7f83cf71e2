"""One worker without HTTP. It owns the model and the catalogue, and follows the store."""
