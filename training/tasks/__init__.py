"""What each network learns from: its loss, its parameters and its validation score."""
