"""A worker's HTTP side: health checks, metrics, `POST /predict` and the dashboard."""
