interval: 5m
monitors:
  plain: {by: [instance], baseline: rolling, detector: gaussian}
  usual: {by: [instance]}
