"""Land cover of POI clusters: labels, classifiers, accuracy, and checking by eye."""
