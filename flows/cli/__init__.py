"""The nik command."""
