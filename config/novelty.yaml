## For people who want to hear only of what was never seen before.
##
## The threshold is the strangest that the monitor has been in the last months, incidents included. So a fault that
## comes back is not reported again, and one that lasts is soon old news. Limits and failing probes still alert.
## Add `sources` to watch something other than this host. docs/model.md has the figures.

monitors:
  all:
    novelty: 75d
    threshold_scale: 0.96
    keep_firing_for: 8h30m
    baseline: {type: seasonal, level_memory: 19d}
    detector: {type: adaptive, evidence_memory: 3h, spike_memory: 0}
