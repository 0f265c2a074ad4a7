"""Study files and presets, and the studies that a database holds."""
