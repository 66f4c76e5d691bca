## For people who want to hear only of what was never seen before.
##
## The threshold is the strangest that the monitor has been in the last months, incidents included. So a fault that
## comes back is not reported again, and one that lasts is soon old news. Limits and failing probes still alert.
## Add `sources` to watch something other than this host. docs/model.md has the figures.

monitors:
  all:
    novelty: 60d
    threshold_scale: 1.01
    keep_firing_for: 10h
    resolve_below: 1
    baseline: {type: seasonal, memory: 100d, level_memory: 50d}
    detector: {type: adaptive, evidence_memory: 70m}
