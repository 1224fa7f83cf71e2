"""What travels between a client and the service. It imports no other package of ours."""

TEXT_FIELDS = ("title", "category", "abstract")
"""What the networks read of an article. It stands here since they must load without pydantic."""
