"""The one column encoder: from a frame to a coded matrix, and from that to a standardised one."""
