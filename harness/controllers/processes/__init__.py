"""Running a controller, on the host or in its Deployment."""
