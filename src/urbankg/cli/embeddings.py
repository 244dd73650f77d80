"""Commands: learning vectors, and finding what is alike."""
