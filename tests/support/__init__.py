"""What the harness's own tests share."""
