"""One module for each language, all of one shape: `find(tree)` gives the project's `Executable`s."""
