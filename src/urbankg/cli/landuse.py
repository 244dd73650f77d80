"""Commands: learning, predicting and scoring land use."""
