"""Leading the API server's calls to the controller that serves them."""
