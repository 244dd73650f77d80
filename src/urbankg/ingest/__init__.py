"""Reading users' files into layers, cutting regions and linking them."""
