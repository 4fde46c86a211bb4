"""The one trainer: from a data set and a recipe to a model folder."""
