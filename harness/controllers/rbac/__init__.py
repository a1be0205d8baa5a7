"""What a controller's roles allow, what a 403 shows to be missing, and taking a grant away."""
