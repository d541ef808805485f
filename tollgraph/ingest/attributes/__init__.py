"""What all dialects share for reading a span's attributes."""
