"""What each clone is."""
