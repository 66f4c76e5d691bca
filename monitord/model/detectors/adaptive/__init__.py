"""The default detector. docs/model.md describes it as a whole."""
