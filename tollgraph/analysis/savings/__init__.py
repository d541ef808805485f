"""What a change would save, and which changes to make first."""
