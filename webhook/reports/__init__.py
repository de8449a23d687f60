"""What `check` and `audit` found, and the formats that it is printed in. Import each format from its own module."""
