"""`python -m harness.cli`, for when the script is not on PATH."""

from harness.cli import main

raise SystemExit(main())
