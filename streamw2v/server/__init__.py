"""The HTTP API and the dashboard, over a live model or a folder of snapshots."""
