"""Flows as Prefect deployments."""
