"""What Floodward is compared with."""
