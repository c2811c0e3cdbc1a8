"""The optimiser, one stage of training, and the stages of a run."""
