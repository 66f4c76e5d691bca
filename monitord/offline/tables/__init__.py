"""Reading people's files: one reader for replay, tune and compare."""
