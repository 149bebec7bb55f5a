panel:
  _target_: evenhand.mitigation.pooling.Panel
  judges: []  # model configs, hub names, folders, or served:NAME on the judge's own server
