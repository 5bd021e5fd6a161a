"""What scripts/bench runs: rig.py starts things, parts.py says what to measure, chart.py draws."""
