"""What travels between a client and the service. It imports no other package of ours."""
