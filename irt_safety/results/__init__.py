"""What all results share: how they are saved and shown."""
