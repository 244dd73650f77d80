"""What the users of each domain look for, from the tiles that they request."""
