"""Each benchmark gives (ours, baseline), measured side by side in one run. `python -m benchmarks` shows the ratios."""
