"""The methods that the closed-form networks are compared with."""
