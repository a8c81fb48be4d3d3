"""The settings files that ship with nik."""
