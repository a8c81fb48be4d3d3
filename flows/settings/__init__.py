"""What a user can ask for, checked before any work starts."""
