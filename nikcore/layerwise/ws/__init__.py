"""The weight rule of Ws: a kernel mean embedding."""
