"""The frame of the detectors that scikit-learn fits, in another process, and numpy scores."""
