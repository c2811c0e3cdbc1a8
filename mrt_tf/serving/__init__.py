"""The SavedModel, and recommendations made through its signatures."""
